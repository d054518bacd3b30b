import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { Layout, Mode } from "./layout.js";
import { poll } from "./linux/poll.js";
import { identify, isAlive, type ProcessId, recordedProcess } from "./linux/process-id.js";
import type { Programs } from "./programs.js";
import { findIds, IdsRefused, mapIds, type SubordinateIds } from "./subordinate-ids.js";

interface Keeper extends ProcessId {
  /** Why it has one id, though the user has more. */
  refusal?: string | undefined;
}

/** Says that the namespaces are made, and ends unless it is told to go on. */
const gate = 'echo && read -r _ && exec "$0" -P </dev/null >/dev/null';

/**
 * Starts a process that does nothing but hold new namespaces open. Until `prepare` has returned, it ends with this
 * one: so it never lives on half made, or with no record of it.
 */
export async function holdNamespaces(
  programs: Programs,
  flags: string[],
  prepare: (holder: ProcessId) => void = () => {},
): Promise<ProcessId> {
  const child = spawn(programs.unshare, [...flags, "--", "/bin/sh", "-c", gate, programs.init], {
    detached: true,
    cwd: "/",
    env: {},
  });
  await once(child, "spawn");
  const said = text(child.stderr).catch(() => "");
  const pid = child.pid as number;
  child.stdin.on("error", () => {});
  try {
    const id = (await child.stdout[Symbol.asyncIterator]().next()).done ? undefined : identify(pid);
    if (id) {
      prepare(id);
      child.stdin.write("\n");
      const isHolding = () => readFileSync(`/proc/${pid}/cmdline`, "utf8").startsWith(`${programs.init}\0`);
      await poll(() => child.exitCode !== null || child.signalCode !== null || isHolding(), 30_000);
    }
    if (!id || !isAlive(id)) throw new Error((await said).trim());
    return id;
  } catch (error) {
    if (child.kill("SIGKILL")) await once(child, "exit");
    throw error;
  } finally {
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    child.unref();
  }
}

interface Wanted {
  ids?: SubordinateIds | undefined;
  /** Whether to fail, and not make do with one id, if they cannot be mapped. */
  needsIds?: boolean;
}

async function startKeeper(layout: Layout, mode: Mode, programs: Programs, { ids, needsIds }: Wanted) {
  const mounts = ["--mount", "--propagation", "slave"];
  const record = (keeper: Keeper) => writeFileSync(layout.keeperFile, JSON.stringify(keeper));
  if (mode === "root") return holdNamespaces(programs, mounts, record);
  let refusal: string | undefined;
  if (ids) {
    try {
      return await holdNamespaces(programs, ["--user", ...mounts], (keeper) => {
        mapIds(keeper.pid, ids);
        record(keeper);
      });
    } catch (error) {
      if (needsIds || !(error instanceof IdsRefused)) throw error;
      refusal = error.message;
    }
  }
  return holdNamespaces(programs, ["--user", "--map-root-user", ...mounts], (keeper) => record({ ...keeper, refusal }));
}

/** Why a normal user's keeper has only one id, and the cure. */
export function whyOneId(layout: Layout): string {
  const found = findIds();
  if (!found.ids) return `${found.cure}; then run \`coppice stop\`, and start the server again.`;
  const keeper: Keeper | undefined = recordedProcess(layout.keeperFile);
  return keeper?.refusal ?? "The server was started without them. They come with the next start after `coppice stop`.";
}

/**
 * The keeper holds the namespaces that the server works in, from one server to the next. A normal user has power
 * over a guest only from the user namespace in which that guest was made.
 *
 * Resolves to the command that runs a program in there.
 */
export async function ensureKeeper(
  layout: Layout,
  mode: Mode,
  programs: Programs,
  wanted: Wanted,
): Promise<[string, ...string[]]> {
  const keeper = recordedProcess(layout.keeperFile) ?? (await startKeeper(layout, mode, programs, wanted));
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
