import { readFileSync } from "node:fs";

/** Names one process for good: a pid alone is used again, in this boot or the next. */
export interface ProcessId {
  pid: number;
  started: string;
}

export interface Stat {
  state: string;
  parent: number;
  threads: number;
  startTicks: string;
}

let bootId: string | undefined;

/** The stat of the process or thread whose directory in a procfs this is. */
export function readStat(dir: string): Stat | undefined {
  try {
    const text = readFileSync(`${dir}/stat`, "latin1");
    // The name before these fields is the process's to choose, parentheses included.
    const [state = "", parent, ...rest] = text.slice(text.lastIndexOf(")") + 2).split(" ");
    return { state, parent: Number(parent), threads: Number(rest[15]), startTicks: rest[17] ?? "" };
  } catch {
    return undefined;
  }
}

/** A zombie may never be reaped, and a process whose first thread has ended looks like one while others run. */
export function hasEnded(stat: Stat | undefined): boolean {
  return !stat || (/[ZX]/.test(stat.state) && stat.threads <= 1);
}

export function identify(pid: number): ProcessId | undefined {
  const stat = readStat(`/proc/${pid}`);
  bootId ??= readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  return stat && !hasEnded(stat) ? { pid, started: `${bootId}:${stat.startTicks}` } : undefined;
}

export function isAlive({ pid, started }: ProcessId): boolean {
  return identify(pid)?.started === started;
}

/** The process that a file names, if there is such a file and the process lives. */
export function recordedProcess(file: string): ProcessId | undefined {
  try {
    const id = JSON.parse(readFileSync(file, "utf8")) as ProcessId;
    return isAlive(id) ? id : undefined;
  } catch {
    return undefined;
  }
}
