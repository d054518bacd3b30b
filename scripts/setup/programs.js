import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { createInterface } from "node:readline";
import { run } from "./run.js";

// A need is met by any of its programs: a name on PATH, or a place where distributions put it outside a user's PATH.
const runc = ["runc", "/usr/sbin/runc"];

const forServer = [
  { programs: ["crun", ...runc], package: "crun" },
  {
    programs: ["catatonit", "/usr/libexec/podman/catatonit", "/usr/libexec/catatonit/catatonit"],
    package: "catatonit",
  },
  { programs: ["unshare"], package: "util-linux" },
  { programs: ["nsenter"], package: "util-linux" },
  { programs: ["setpriv"], package: "util-linux" },
  { programs: ["git"], package: "git" },
];

// Debian also packages Chromium without its windows, which takes half the CPU.
const isDebian = existsSync("/etc/os-release") && /^ID=debian$/m.test(readFileSync("/etc/os-release", "utf8"));

const forTests = [
  { programs: ["crun"], package: "crun" },
  { programs: runc, package: "runc" },
  {
    programs: ["chromium", "chromium-browser", "chromium-headless-shell"],
    package: isDebian ? "chromium-headless-shell" : "chromium",
  },
  { programs: ["curl"], package: "curl" },
  { programs: ["openssl"], package: "openssl" },
  { programs: ["git-lfs"], package: "git-lfs" },
  { programs: ["git-crypt"], package: "git-crypt" },
  { programs: ["newuidmap"], package: "uidmap", dnf: "shadow-utils", pacman: "shadow", zypper: "shadow" },
  { programs: ["ssh"], package: "openssh", "apt-get": "openssh-client", dnf: "openssh-clients" },
  { programs: ["skopeo"], package: "skopeo" },
  { programs: ["umoci"], package: "umoci" },
  ...(isDebian ? [{ programs: ["mmdebstrap"], package: "mmdebstrap" }] : []),
  // Debian starts a server's service as it installs it, so there daemons.js unpacks them instead.
  ...(exists("apt-get")
    ? []
    : [
        { programs: ["caddy"], package: "caddy" },
        { programs: ["sshd", "/usr/sbin/sshd"], package: "openssh", dnf: "openssh-server" },
      ]),
  { programs: ["script"], package: "util-linux", "apt-get": "bsdutils", dnf: "/usr/bin/script" },
];

const forBench = [
  ...forTests,
  { programs: ["bwrap"], package: "bubblewrap" },
  { programs: ["socat"], package: "socat" },
  { programs: ["rg"], package: "ripgrep" },
];

const installers = {
  "apt-get": { refresh: ["update"], install: ["install", "-y", "--no-install-recommends"] },
  dnf: { install: ["install", "-y"] },
  pacman: { install: ["-S", "--needed", "--noconfirm"] },
  zypper: { install: ["--non-interactive", "install", "--no-recommends"] },
};

export async function ensurePrograms({ tests, bench, yes }) {
  const needs = [...forServer, ...(bench ? forBench : tests ? forTests : [])];
  const unmet = () => needs.filter(({ programs }) => !programs.some(exists));
  const names = (needs) => [...new Set(needs.map(({ programs }) => programs[0]))].join(", ");
  const missing = unmet();
  if (missing.length === 0) return;
  const problem = `These programs are missing: ${names(missing)}.`;

  const installer = Object.keys(installers).find(exists);
  if (!installer) throw new Error(`${problem} Install them with your system's package manager, then try again.`);

  const root = process.getuid() === 0;
  const prefix = !root && exists("sudo") ? ["sudo", installer] : [installer];
  const packages = [...new Set(missing.map((need) => need[installer] ?? need.package))];
  const refresh = installers[installer].refresh && [...prefix, ...installers[installer].refresh];
  const install = [...prefix, ...installers[installer].install, ...packages];
  const commandLine = `${refresh ? `${refresh.join(" ")}; ` : ""}${install.join(" ")}`;
  const byHand = (why, who = "") => new Error(`${why} Run this${who}, then try again:\n\n  ${commandLine}\n`);

  if (!root && !exists("sudo")) throw byHand(problem, " as root");
  if (root || yes) console.error(problem);
  else if (!process.stdin.isTTY) throw byHand(problem);
  else if (!(await agrees(`${problem} This installs them:\n\n  ${commandLine}\n`)))
    throw byHand("Nothing was installed.");

  // One broken source fails the refresh, yet the others may have all that is needed.
  if (refresh) run(refresh);
  if (!run(install, { env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } })) {
    throw byHand(`${installer} failed; its message is above.`, " once that is mended");
  }
  const left = unmet();
  if (left.length > 0) throw new Error(`${installer} ran, but these programs are still not on PATH: ${names(left)}.`);
}

export function exists(program) {
  return (process.env.PATH ?? "").split(delimiter).some((dir) => {
    try {
      accessSync(resolve(dir, program), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** The end of input is a no. */
async function agrees(proposal) {
  process.stderr.write(`${proposal}\nRun it now? [Y/n] `);
  const lines = createInterface({ input: process.stdin });
  const { value, done } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return !done && /^(y|yes|)$/i.test(value.trim());
}
