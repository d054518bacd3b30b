import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { run } from "./run.js";

/** The release of Debian that this machine runs. */
export const suite = () => /^VERSION_CODENAME="?(\w+)/m.exec(readFileSync("/etc/os-release", "utf8"))?.[1] ?? "stable";

const output = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).split("\n").filter(Boolean);

/** The machine's sources of Debian itself, as apt last read them. */
function debianSources() {
  const format = ["--format", "deb $(REPO_URI) $(RELEASE) main"];
  return output("apt-get", "indextargets", ...format, "Created-By: Packages", "Origin: Debian", "Component: main");
}

/**
 * Makes a Debian root file system as the archive `tar`, from this machine's mirrors. False if that fails. For a normal
 * user, mmdebstrap reads its settings beside the archive under a subordinate id, so everyone must be able to.
 */
export function bootstrap(tar, { packages, leftOut, hooks, env = {} }) {
  const isRoot = process.getuid() === 0;
  if (isRoot && debianSources().length === 0) run(["apt-get", "update"]);
  const sources = [...new Set(debianSources())];
  if (sources.length === 0) return false;
  const settings = output("apt-config", "dump").filter((line) => /^Acquire::(https?::|Check-|Retries)/i.test(line));
  writeFileSync(`${tar}.conf`, `${settings.join("\n")}\n`);
  writeFileSync(`${tar}.list`, `${sources.join("\n")}\n`);
  const command = [
    "mmdebstrap",
    "--variant=apt",
    `--include=${packages.join(",")}`,
    `--aptopt=${tar}.conf`,
    "--dpkgopt=force-unsafe-io",
    ...leftOut.map((pattern) => `--dpkgopt=path-exclude=${pattern}`),
    ...hooks.map((hook) => `--customize-hook=${hook}`),
    // The machine's proxy is no part of the image.
    '--customize-hook=rm "$1/etc/apt/apt.conf.d/99mmdebstrap" "$1/etc/dpkg/dpkg.cfg.d/99mmdebstrap"',
    suite(),
    tar,
    `${tar}.list`,
  ];
  // Its mounts end with it, however it ends.
  return run(isRoot ? ["unshare", "--mount", ...command] : command, { env: { ...process.env, ...env } });
}
