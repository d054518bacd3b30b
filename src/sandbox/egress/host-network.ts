import type { Environment } from "../../contract/settings.js";
import { isLoopbackHost } from "./addresses.js";
import { readApt } from "./apt.js";
import { readCertificates } from "./certificates.js";
import { type Destination, parseAllowList } from "./destination.js";
import { readNpm } from "./npm.js";
import type { Registry } from "./registry.js";
import { readUpstreamSettings, type UpstreamSettings } from "./upstream.js";

/** How this machine reaches the outside. `registries` and `upstream` may hold credentials: keep them from guests and logs. */
export interface HostNetwork {
  /** PEM blocks, each ending in a newline. */
  certificates: string[];
  /** For the guest: the registries' addresses and nothing else. */
  npmrc: string;
  /** For the guest: text by absolute path. */
  aptFiles: Record<string, string>;
  /** Allowed destinations on the host's loopback, one for each port. */
  loopbackPorts: Destination[];
  /** The entries of `COPPICE_EGRESS_ALLOW`. */
  allowed: Destination[];
  registries: Registry[];
  upstream: UpstreamSettings;
}

/** `root` is the directory that holds the system's `etc`. */
export function readHostNetwork(env: Environment, root = "/"): HostNetwork {
  const allowed = parseAllowList(env.COPPICE_EGRESS_ALLOW);
  const upstream = readUpstreamSettings(env);
  const npm = readNpm(env);
  const apt = readApt(root, upstream.noProxy);
  const registries = [...npm.registries, ...apt.registries];
  const onLoopback = [...allowed, ...registries].filter(({ host }) => isLoopbackHost(host));
  return {
    certificates: readCertificates(env, root, [...npm.certificates, ...apt.certificates]),
    npmrc: npm.npmrc,
    aptFiles: apt.files,
    loopbackPorts: onLoopback
      .filter(({ port }, index) => onLoopback.findIndex((other) => other.port === port) === index)
      .map(({ host, port }) => ({ host, port })),
    allowed,
    registries,
    upstream,
  };
}
