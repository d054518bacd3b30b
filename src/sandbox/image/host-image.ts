import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { removeTree } from "../disks/remove-tree.js";
import type { HostNetwork } from "../egress/host-network.js";
import type { Identity, Layout } from "../layout.js";
import { runProgram } from "../run-program.js";
import { guestEnvironment } from "./environment.js";
import { generatedFiles } from "./generated-files.js";
import { buildSkeleton } from "./skeleton.js";
import { findToolchains, type Toolchains } from "./toolchains.js";

/** Raise it when the skeleton is built differently, so that homes build theirs again. */
const recipe = 3;

/** One of these changes whenever a package manager changes /usr. */
const witnesses = ["/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/var/lib/pacman/local", "/etc/ld.so.cache"];

const digest = (value: unknown) => createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 12);

/** The default image: the host's /usr and toolchains, and a skeleton of the rest, rebuilt as the host changes. */
export class HostImage {
  readonly toolchains: Toolchains;
  readonly env: Record<string, string>;
  private readonly builds = new Map<string, Promise<string>>();

  constructor(
    private readonly layout: Layout,
    private readonly identity: Identity,
    private readonly network: HostNetwork,
    env: NodeJS.ProcessEnv,
    variables: Record<string, string> = {},
  ) {
    this.toolchains = findToolchains(env);
    this.env = { ...guestEnvironment(this.toolchains.path, identity.mode), ...variables };
  }

  fingerprint(): string {
    const stamps = witnesses.map((file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs);
    return digest([stamps, process.version, this.toolchains.mounts]);
  }

  /** The directory of the skeleton that fits the host as it is now. */
  skeleton(): Promise<string> {
    const fingerprint = this.fingerprint();
    const build = this.builds.get(fingerprint) ?? this.build(fingerprint);
    this.builds.set(fingerprint, build);
    build.catch(() => this.builds.delete(fingerprint));
    return build;
  }

  /** Deletes skeletons of the host's past. Call it only while no guest runs, since one may stand on them. */
  async dropOutdated(): Promise<void> {
    const current = await this.skeleton();
    for (const dir of readdirSync(this.layout.images).map((name) => join(this.layout.images, name))) {
      if (dir === current) continue;
      const doomed = join(this.layout.scratch, randomUUID());
      renameSync(dir, doomed);
      await removeTree(doomed);
    }
  }

  private async build(fingerprint: string): Promise<string> {
    const files = generatedFiles(this.toolchains, this.network, this.identity.mode);
    const dir = join(this.layout.images, digest([recipe, fingerprint, files]));
    if (existsSync(dir)) return dir;
    const unfinished = join(this.layout.scratch, randomUUID());
    mkdirSync(unfinished, { mode: 0o700 });
    try {
      await buildSkeleton(unfinished, files, this.toolchains, this.identity);
      await runProgram("sync", ["--file-system", unfinished]);
      renameSync(unfinished, dir);
    } finally {
      await removeTree(unfinished);
    }
    return dir;
  }
}
