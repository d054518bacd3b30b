import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { exists } from "./programs.js";
import { run } from "./run.js";

const dir = resolve("node_modules/.cache/daemons");

/** Each server that tests start, with the Debian packages that hold it and its libraries. */
const daemons = {
  "/usr/bin/caddy": ["caddy"],
  "/usr/sbin/sshd": ["openssh-server", "libwrap0", "libnsl2"],
  "/usr/bin/docker-registry": ["docker-registry"],
};

/** What tests put in their images. The machine's own builds would not do: its busybox may need its libc. */
const ingredients = {
  "/usr/share/doc/busybox-static": ["busybox-static"],
  "/usr/share/doc/musl": ["musl"],
};

/** Unpacks them beside the packages. Installed, they would start listening on the machine's ports 22, 80 and 5000. */
export function ensureDaemons() {
  const notInstalled = Object.entries(daemons).filter(([path]) => !exists(path) && !exists(basename(path)));
  const missing = [...notInstalled, ...Object.entries(ingredients)].filter(([path]) => !existsSync(join(dir, path)));
  if (missing.length === 0 || !exists("apt-get") || !exists("dpkg-deb")) return;
  const packages = missing.flatMap(([, names]) => names);
  const cwd = mkdtempSync(join(tmpdir(), "coppice-debs-"));
  try {
    const download = () => run(["apt-get", "download", "-o", "APT::Sandbox::User=root", ...packages], { cwd });
    const again = () => {
      if (process.getuid() === 0) run(["apt-get", "update"]);
      return download();
    };
    if (!download() && !again()) {
      throw new Error(`Cannot download ${packages.join(", ")}. Run \`sudo apt-get update\`, then try again.`);
    }
    mkdirSync(dir, { recursive: true });
    for (const file of readdirSync(cwd)) {
      if (!run(["dpkg-deb", "-x", file, dir], { cwd })) throw new Error(`Cannot unpack ${file}.`);
    }
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
