import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { expect } from "vitest";
import { findOwnCgroups } from "../../src/sandbox/cgroups/own-cgroups.js";
import { eventually } from "../support/server.js";
import { run } from "./installed.js";

const read = (file) => readFileSync(file, "utf8");
const ownCgroup = findOwnCgroups(read("/proc/self/cgroup"), read("/proc/self/mountinfo")).get("unified");

export const canBootSystemd = Boolean(ownCgroup) && existsSync("/lib/systemd/systemd");

/** The real systemd, in namespaces and a cgroup of its own, with the user `dev`. See boot.sh. */
export async function bootSystemd(PATH) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-systemd-"));
  chmodSync(dir, 0o755);
  const cgroup = join(ownCgroup, basename(dir));
  mkdirSync(cgroup);
  const namespaces = ["--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup"];
  const joinCgroup = ["-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"'];
  const boot = ["unshare", ...namespaces, "--kill-child", "--mount-proc", "sh", resolve("test/package/boot.sh"), dir];
  const outer = spawn("setpriv", ["--pdeathsig", "KILL", "sh", ...joinCgroup, cgroup, ...boot], {
    stdio: ["ignore", 2, 2],
  });
  const ended = once(outer, "exit");
  const init = () => read(`/proc/${outer.pid}/task/${outer.pid}/children`).trim();

  const machine = {
    dir,
    /** Runs a script in there, as root under sudo or as `dev`. */
    sh(who, script) {
      // Before then, its mounts are still the host's.
      expect(read(`/proc/${init()}/comm`)).toBe("systemd\n");
      const ids = who === "dev" ? ["--setuid=61235", "--setgid=61235"] : [];
      const env = who === "dev" ? { PATH, HOME: "/home/dev" } : { PATH, HOME: "/root", SUDO_USER: "dev" };
      const enter = ["nsenter", `--target=${init()}`, ...namespaces, ...ids, "sh", "-ec", `exec </dev/null; ${script}`];
      return run("sh", [...joinCgroup, join(cgroup, "init.scope"), ...enter], { env });
    },
    async ok(who, script) {
      const { code, stdout, stderr } = await machine.sh(who, script);
      expect(code, `${script}\n${stdout}${stderr}`).toBe(0);
      return stdout.trim();
    },
    async close() {
      outer.kill("SIGKILL");
      await ended;
      await eventually(() => execFileSync("find", [cgroup, "-type", "d", "-delete"], { stdio: "pipe" }));
      execFileSync("rm", ["-rf", dir]);
    },
  };
  await eventually(() => machine.ok("root", "systemctl is-active multi-user.target")).catch(async (error) => {
    await machine.close();
    throw error;
  });
  return machine;
}
