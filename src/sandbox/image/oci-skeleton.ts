import { chmodSync, existsSync, lchownSync, lstatSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { copyMetadata, latin1 } from "../disks/entries.js";
import type { HostNetwork } from "../egress/host-network.js";
import { type Identity, parts } from "../layout.js";
import { caBundle, fedoraCaBundle, guestHome, ociTrust } from "./environment.js";
import { aptSettings, beyondNode, gitconfig, lines, localCertificates, networkFiles } from "./generated-files.js";
import { inLayer } from "./skeleton-paths.js";

/** Holds the PATH that a command started with. */
export const pathVariable = "COPPICE_PATH";

const ownBundles = [caBundle, fedoraCaBundle];
const longestBundle = 4 * 2 ** 20;
/** Made where the image lacks them. Whichever user a workspace has keeps its code's store in the last. */
const usualDirectories = { "/tmp": 0o1777, [guestHome]: 0o700, "/var/lib/coppice": 0o1777 };

const ancestorsOf = (path: string): string[] => (path === "/" ? [] : [...ancestorsOf(posix.dirname(path)), path]);

/**
 * Fills `dir` with the layer that goes on an OCI image: what Docker would mount into /etc, and the host's certificates.
 * @param image its directory, by a path that follows no symlink. It may be hostile.
 */
export function buildOciSkeleton(
  dir: string,
  image: string,
  workdir: string | null,
  network: HostNetwork,
  identity: Identity,
): void {
  const { firstId, idCount } = identity;
  const find = (path: string) => {
    try {
      return lstatSync(inLayer(image, path));
    } catch {
      return undefined;
    }
  };
  const own = (path: string, bits: number) => {
    lchownSync(path, firstId, firstId);
    chmodSync(path, bits);
  };
  /** False where that would hide one of the image's symlinks or files. */
  const makeDirectory = (path: string, bits = 0o755) => {
    const chain = ancestorsOf(path);
    if (chain.some((each) => find(each)?.isDirectory() === false)) return false;
    for (const each of chain.filter((each) => !existsSync(inLayer(dir, each)))) {
      mkdirSync(inLayer(dir, each));
      if (find(each)) copyMetadata(latin1(inLayer(image, each)), latin1(inLayer(dir, each)), identity);
      else own(inLayer(dir, each), each === path ? bits : 0o755);
    }
    return true;
  };

  for (const path of [...parts, ...["usr", "dev", "proc", "sys"].map((name) => `root/${name}`)]) {
    mkdirSync(join(dir, path));
    own(join(dir, path), 0o755);
  }
  for (const [path, bits] of Object.entries({ ...(workdir && { [workdir]: 0o755 }), ...usualDirectories })) {
    if (!find(path)) makeDirectory(path, bits);
  }

  const bundle = ownBundles.find((path) => find(path)?.isFile() && Number(find(path)?.size) < longestBundle);
  const hosts = lines(network.certificates.map((pem) => pem.trim()));
  const certificates = `${bundle ? readFileSync(inLayer(image, bundle), "latin1") : ""}\n${hosts}`;
  const npmrc = lines([network.npmrc, "update-notifier=false"]);
  const npmPrefixes = ["/usr/local", "/usr"].filter((prefix) => find(`${prefix}/lib/node_modules/npm`));
  const defaults = [
    // Its root works in the code of its usual user.
    ["/etc/gitconfig", gitconfig + lines(["[safe]", "\tdirectory = *"])],
    ...["", ...npmPrefixes].map((prefix) => [`${prefix}/etc/npmrc`, npmrc]),
  ].filter(([path = ""]) => !find(path));
  const files: Record<string, string> = {
    ...Object.fromEntries(defaults),
    ...networkFiles,
    [ociTrust.all]: certificates,
    [ociTrust.node]: lines(beyondNode(network.certificates)),
    [caBundle]: certificates,
    [localCertificates]: hosts,
    // Most images' /etc/profile sets a PATH of its own, which lacks their toolchain.
    "/etc/profile.d/00-coppice.sh": lines([`[ -z "$${pathVariable}" ] || PATH=$${pathVariable}`]),
    ...(find("/etc/apt") && aptSettings(idCount === 1)),
  };
  for (const [path, text] of Object.entries(files)) {
    if (!makeDirectory(posix.dirname(path))) continue;
    writeFileSync(inLayer(dir, path), text, "latin1");
    own(inLayer(dir, path), 0o644);
  }
}
