import { createHash } from "node:crypto";
import { existsSync, lstatSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { isPublic } from "./host-files.js";

// The guest's dpkg counts the host's packages as installed, so apt would never bring their parts outside /usr.

/** Settings that the image makes for itself, and those of the host's logins and of its init. */
const leftOut = /^\/etc\/(apt|ssh|skel|profile|bash\.bashrc|cron|systemd|sysctl)/;

const isReachable = (path: string): boolean => path === "/" || (isPublic(path) && isReachable(dirname(path)));

/** The files in /etc that everyone may read and that are still as their package brought them, so hold nothing of the host's. */
export function shippedSettings(root = "/"): { path: string; content: Buffer; mode: number }[] {
  const status = join(root, "var/lib/dpkg/status");
  if (!existsSync(status)) return [];
  const conffiles = readFileSync(status, "utf8").matchAll(/^ (\/etc\/.+) ([0-9a-f]{32})$/gm);
  return [...conffiles].flatMap(([, path = "", md5]) => {
    const file = join(root, path);
    if (leftOut.test(path) || !existsSync(file) || realpathSync(file) !== file) return [];
    const stat = lstatSync(file);
    if (!stat.isFile() || !isReachable(file)) return [];
    const content = readFileSync(file);
    return createHash("md5").update(content).digest("hex") === md5 ? [{ path, content, mode: stat.mode & 0o755 }] : [];
  });
}

/** Where the host's daemons keep their data, logs and sockets. The guest gets these directories empty. */
export function daemonDirectories(): { path: string; uid: number; gid: number; mode: number }[] {
  return ["/var/lib", "/var/log", "/var/cache", "/run"]
    .filter((dir) => existsSync(dir))
    .flatMap((dir) => readdirSync(dir).map((name) => join(dir, name)))
    .flatMap((path) => {
      const stat = lstatSync(path, { throwIfNoEntry: false });
      if (!stat?.isDirectory()) return [];
      const { uid, gid, mode } = stat;
      return Math.max(uid, gid) < 1000 && uid + gid > 0 ? [{ path, uid, gid, mode: mode & 0o7777 }] : [];
    });
}
