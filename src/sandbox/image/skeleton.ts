import {
  chmodSync,
  chownSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { bytes, latin1, makeWhiteout } from "../disks/entries.js";
import { type Identity, overlayAttributes } from "../layout.js";
import { writeAttribute } from "../linux/xattrs.js";
import { runProgram } from "../run-program.js";
import { guestHome } from "./environment.js";
import { hiddenUsrDirectories, isPublic, localDirectories, privateUsrFiles, wantedHostFiles } from "./host-files.js";
import { daemonDirectories, shippedSettings } from "./host-packages.js";
import { resolveInLayer } from "./skeleton-paths.js";
import type { Toolchains } from "./toolchains.js";

// Those under /usr/local are the guest's own, so that it can add to them even where the host's /usr is read-only.
const directories = `
  /dev /proc /sys /run/lock /home /mnt /opt /srv /tmp /var/tmp /var/log/apt /var/backups /var/mail /var/opt /var/spool
  /var/cache/apt/archives/partial /var/cache/debconf /var/lib/apt/lists/partial /var/lib/misc /etc/profile.d /etc/skel
  /etc/apt/preferences.d /etc/apt/sources.list.d /etc/default /etc/opt /etc/security/limits.d ${guestHome}
  /usr/local/bin /usr/local/sbin /usr/local/include /usr/local/lib/node_modules /usr/local/share/man
`;

const modes = { "/tmp": 0o1777, "/var/tmp": 0o1777, "/run/lock": 0o1777, "/etc/shadow": 0o600, "/etc/gshadow": 0o600 };

/** Fills `dir` with the two layers that make the host's /usr into a whole system: `root`, and a mask for `usr`. */
export async function buildSkeleton(
  dir: string,
  files: Record<string, string>,
  toolchains: Toolchains,
  identity: Identity,
): Promise<void> {
  const { mode, firstId } = identity;
  // Links that are copied from the host may point anywhere, so every path that is written comes from these two.
  const at = (path: string) => resolveInLayer(dir, path);
  /** Makes way for a new file. A link of that name is removed, and not followed. */
  const place = (path: string) => {
    const file = join(at(dirname(path)), basename(path));
    mkdirSync(dirname(file), { recursive: true });
    rmSync(file, { force: true });
    return file;
  };
  mkdirSync(join(dir, "root/usr"), { recursive: true });
  for (const path of directories.trim().split(/\s+/)) mkdirSync(at(path), { recursive: true });
  if (mode === "user") for (const path of localDirectories()) mkdirSync(at(path), { recursive: true });

  const copied = wantedHostFiles().flatMap(publicParts);
  for (const path of copied) mkdirSync(at(dirname(path)), { recursive: true });
  for (const [parent, paths] of groupByParent(copied)) {
    await runProgram("cp", ["-RP", "--preserve=mode,timestamps", "--reflink=auto", "--", ...paths, at(parent)]);
  }
  for (const { path, content, mode } of shippedSettings()) {
    if (!lstatSync(at(path), { throwIfNoEntry: false })) writeFileSync(place(path), content, { mode });
  }

  const links: Record<string, string> = { "/var/run": "/run", "/var/lock": "/run/lock", "/etc/mtab": "/proc/mounts" };
  for (const name of ["bin", "sbin", "lib", "lib32", "lib64", "libx32"].filter((name) => existsSync(`/${name}`))) {
    if (!lstatSync(`/${name}`).isSymbolicLink()) {
      throw new Error(
        `/${name} is no link into /usr, as the host image needs. On Debian, install the package usrmerge.`,
      );
    }
    links[`/${name}`] = readlinkSync(`/${name}`);
  }
  for (const [path, target] of Object.entries({ ...links, ...toolchains.links })) symlinkSync(target, place(path));
  for (const [path, text] of Object.entries(files)) writeFileSync(place(path), text);
  for (const [path, bits] of Object.entries(modes)) chmodSync(at(path), bits);
  // Mount points that the runtime had to make would count as the guest's changes.
  for (const { source, target } of toolchains.mounts) {
    if (statSync(source).isDirectory()) mkdirSync(at(target), { recursive: true });
    else writeFileSync(place(target), "");
  }

  for (const path of [...hiddenUsrDirectories, "local/share/ca-certificates"]) {
    mkdirSync(at(`/usr/${path}`), { recursive: true });
    writeAttribute(Buffer.from(at(`/usr/${path}`)), `${overlayAttributes(identity)}opaque`, Buffer.from("y"));
  }
  for (const path of await privateUsrFiles()) {
    // Nothing in the mask of /usr is a link.
    const mask = `${latin1(dir)}/usr/${path}`;
    const holdsToolchain = toolchains.path.some((bin) => `${bin}/`.startsWith(`/usr/${path}/`));
    if (holdsToolchain || existsSync(bytes(mask))) continue;
    mkdirSync(bytes(dirname(mask)), { recursive: true });
    makeWhiteout(mask);
  }
  if (mode !== "root") return;
  await runProgram("chown", ["-hR", `${firstId}:${firstId}`, join(dir, "root"), join(dir, "usr")]);
  for (const { path, uid, gid, mode } of daemonDirectories().filter(({ path }) => !existsSync(at(path)))) {
    mkdirSync(at(path));
    chownSync(at(path), firstId + uid, firstId + gid);
    chmodSync(at(path), mode);
  }
}

/** The largest subtrees of `path` in which everyone on the host may read everything. */
function publicParts(path: string): string[] {
  if (!isPublic(path)) return [];
  if (!lstatSync(path).isDirectory()) return [path];
  const children = readdirSync(path).map((name) => join(path, name));
  const parts = children.flatMap(publicParts);
  return parts.length === children.length && parts.every((part, index) => part === children[index]) ? [path] : parts;
}

function groupByParent(paths: string[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const path of paths)
    groups
      .set(dirname(path), groups.get(dirname(path)) ?? [])
      .get(dirname(path))
      ?.push(path);
  return groups;
}
