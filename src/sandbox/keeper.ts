import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { Layout, Mode } from "./layout.js";
import { poll } from "./linux/poll.js";
import { identify, isAlive, type ProcessId, recordedProcess } from "./linux/process-id.js";
import type { Programs } from "./programs.js";

/** Starts a process that does nothing but hold new namespaces open. */
export async function holdNamespaces(programs: Programs, flags: string[]): Promise<ProcessId> {
  const child = spawn(programs.unshare, [...flags, "--", programs.init, "-P"], {
    detached: true,
    stdio: ["ignore", "ignore", "pipe"],
    cwd: "/",
    env: {},
  });
  await once(child, "spawn");
  const said = text(child.stderr).catch(() => "");
  const pid = child.pid as number;
  const isHolding = () => readFileSync(`/proc/${pid}/cmdline`, "utf8").startsWith(`${programs.init}\0`);
  await poll(() => child.exitCode !== null || child.signalCode !== null || isHolding(), 30_000);
  const id = identify(pid);
  if (!id) throw new Error((await said).trim());
  child.stderr.destroy();
  child.unref();
  return id;
}

function keeperFlags(mode: Mode): string[] {
  return [...(mode === "user" ? ["--user", "--map-root-user"] : []), "--mount", "--propagation", "slave"];
}

/**
 * The keeper holds the namespaces that the server works in, from one server to the next. A normal user has power
 * over a guest only from the user namespace in which that guest was made.
 *
 * Resolves to the command that runs a program in there.
 */
export async function ensureKeeper(layout: Layout, mode: Mode, programs: Programs): Promise<[string, ...string[]]> {
  let keeper = recordedProcess(layout.keeperFile);
  if (!keeper) {
    keeper = await holdNamespaces(programs, keeperFlags(mode));
    try {
      writeFileSync(layout.keeperFile, JSON.stringify(keeper));
    } catch (error) {
      // Nothing could find it again.
      process.kill(keeper.pid, "SIGKILL");
      throw error;
    }
  }
  const user = mode === "user" ? ["--user", "--preserve-credentials"] : [];
  return [programs.nsenter, `--target=${keeper.pid}`, ...user, "--mount", "--"];
}

/** Ends the keeper, unless a guest may need it. The supervisor then ends by itself. */
export async function releaseIfUnused(layout: Layout): Promise<void> {
  if (hasGuests(layout)) return;
  const keeper = recordedProcess(layout.keeperFile);
  if (keeper) {
    process.kill(keeper.pid, "SIGKILL");
    await poll(() => !isAlive(keeper), 5000);
  }
  rmSync(layout.keeperFile, { force: true });
}

export function hasGuests({ drafts }: Layout): boolean {
  return existsSync(drafts) && readdirSync(drafts).length > 0;
}
