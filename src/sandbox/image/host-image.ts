import { randomUUID } from "node:crypto";
import { readdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { removeTree } from "../disks/remove-tree.js";
import type { HostNetwork } from "../egress/host-network.js";
import type { Identity, Layout } from "../layout.js";
import { guestEnvironment } from "./environment.js";
import { generatedFiles } from "./generated-files.js";
import { digest, keptSkeleton } from "./kept-skeleton.js";
import { buildSkeleton } from "./skeleton.js";
import { findToolchains, type Toolchains } from "./toolchains.js";

/** Raise it when the skeleton is built differently, so that homes build theirs again. */
const recipe = 4;

/** One of these changes whenever a package manager changes /usr. */
const witnesses = ["/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/var/lib/pacman/local", "/etc/ld.so.cache"];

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
    this.env = { ...guestEnvironment(this.toolchains.path, identity.mode === "user"), ...variables };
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
    return keptSkeleton(this.layout, [recipe, fingerprint, files], (dir) =>
      buildSkeleton(dir, files, this.toolchains, this.identity),
    );
  }
}
