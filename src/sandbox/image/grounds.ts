import { existsSync } from "node:fs";
import { join, posix, relative } from "node:path";
import type { HostNetwork } from "../egress/host-network.js";
import type { Identity, Layout, parts } from "../layout.js";
import type { Base } from "../machine.js";
import { guestEnvironment, ociTrust, proxyVariables } from "./environment.js";
import type { HostImage } from "./host-image.js";
import { keptSkeleton } from "./kept-skeleton.js";
import { buildOciSkeleton, pathVariable } from "./oci-skeleton.js";

/** Raise it when an OCI image's skeleton is built differently. */
const recipe = 1;
const usualPath = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

export const onHost: Base = { image: null, env: {}, user: null, workdir: null };

/** What lies below a guest's layers. */
export interface Ground {
  /** For each overlay, top first. */
  dirs: Record<(typeof parts)[number], string[]>;
  mounts: { source: string; target: string }[];
  env: Record<string, string>;
}

interface Parts {
  layout: Layout;
  identity: Identity;
  network: HostNetwork;
  host: HostImage;
  /** The lowest layer of the host image's /usr. */
  usr: string;
  variables: Record<string, string>;
}

/** Makes the host image and OCI images alike to those who mount or read them. */
export class Grounds {
  private readonly skeletons = new Map<string, Promise<string>>();

  constructor(private readonly parts: Parts) {}

  hostFingerprint(): string {
    return this.parts.host.fingerprint();
  }

  async of({ image, env, workdir }: Base): Promise<Ground> {
    const { layout, identity, host, usr, variables } = this.parts;
    if (image === null) {
      const skeleton = await host.skeleton();
      const dirs = { root: [join(skeleton, "root")], usr: [join(skeleton, "usr"), usr] };
      return { dirs, mounts: host.toolchains.mounts, env: withChanges(host.env, env) };
    }
    const below = [await this.skeleton(image, workdir), join(layout.layers, image)];
    const all = withChanges({ ...guestEnvironment(usualPath, identity.idCount === 1, ociTrust), ...variables }, env);
    return {
      dirs: { root: below.map((dir) => join(dir, "root")), usr: below.map((dir) => join(dir, "usr")) },
      mounts: [],
      env: { ...all, [pathVariable]: all.PATH ?? "" },
    };
  }

  private skeleton(image: string, given: string | null): Promise<string> {
    const { layout, identity, network } = this.parts;
    const workdir = given && posix.resolve("/", given);
    const key = `${image} ${workdir}`;
    const viewed = join(layout.diskView, relative(layout.disk, layout.layers), image);
    if (!existsSync(viewed)) return Promise.reject(new Error(`the image's layer ${image} is gone`));
    const build =
      this.skeletons.get(key) ??
      keptSkeleton(layout, [recipe, key, identity.idCount, network.certificates, network.npmrc], (dir) =>
        buildOciSkeleton(dir, viewed, workdir, network, identity),
      );
    this.skeletons.set(key, build);
    build.catch(() => this.skeletons.delete(key));
    return build;
  }
}

function withChanges(env: Record<string, string>, changes: Base["env"]): Record<string, string> {
  const all = Object.entries({ ...env, ...changes, ...proxyVariables });
  return Object.fromEntries(all.filter((pair): pair is [string, string] => pair[1] !== null));
}
