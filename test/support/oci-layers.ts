import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { machine } from "node:os";
import { join } from "node:path";
import { unpacked } from "./daemons.js";

function ingredient(path) {
  const file = [join(unpacked, "usr", path), join(unpacked, path)].find(existsSync);
  if (!file) throw new Error(`${path} is not unpacked. On Debian, \`npm test\` gets it.`);
  return file;
}

/** A whole small system: a static busybox with its applets in /bin, /tmp, and the users root and `dev` (1000). */
export function busyboxLayer() {
  const source = ingredient("bin/busybox");
  const applets = execFileSync(source, ["--list"], { encoding: "utf8" }).trim().split("\n");
  return [
    { path: "bin/" },
    { path: "bin/busybox", source, mode: 0o755 },
    ...applets.filter((name) => name !== "busybox").map((name) => ({ path: `bin/${name}`, target: "busybox" })),
    { path: "etc/" },
    { path: "etc/passwd", content: "root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/home/dev:/bin/sh\n" },
    { path: "etc/group", content: "root:x:0:\ndev:x:1000:\n" },
    { path: "home/" },
    { path: "home/dev/", uid: 1000, gid: 1000 },
    { path: "root/", mode: 0o700 },
    { path: "tmp/", mode: 0o1777 },
  ];
}

export const muslLoader = `/lib/ld-musl-${machine()}.so.1`;

/** Only musl's loader: no shell and no /etc. Run with no arguments, it writes "musl libc" to stderr and exits with 1. */
export function muslLayer() {
  const source = ingredient(`lib/${machine()}-linux-musl/libc.so`);
  return [{ path: "lib/" }, { path: muslLoader.slice(1), source, mode: 0o755 }];
}
