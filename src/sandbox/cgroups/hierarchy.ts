import { accessSync, constants, existsSync, mkdirSync, readFileSync, readlinkSync } from "node:fs";
import { rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode } from "../linux/libc.js";
import { readStat } from "../linux/process-id.js";
import type { Resources } from "../machine.js";
import { type Controller, knobsFor, type Version } from "./knobs.js";

/** v2 gives controllers only to the children of a cgroup with no processes, so Coppice's own move into this child. */
export const serverLeaf = "coppice-server";

const removalPatienceMs = 2000;

/** One of the server's own cgroups, with a child for each guest that has limits. */
export class Hierarchy {
  constructor(
    private readonly dir: string,
    readonly version: Version,
    readonly controllers: Controller[],
  ) {}

  /** Whether the server may make children here that limit anything. */
  isUsable(): boolean {
    try {
      accessSync(this.dir, constants.W_OK);
    } catch {
      return false;
    }
    return this.inTheWay().every(isOurs);
  }

  dirOf(guest: string): string {
    return join(this.dir, `coppice-${guest}`);
  }

  /** Where a process with one thread writes 0 to join. v1's `tasks` spares it a lock that waits for every CPU. */
  doorOf(guest: string): string {
    return join(this.dirOf(guest), this.version === 1 ? "tasks" : "cgroup.procs");
  }

  async make(guest: string): Promise<void> {
    if (this.version === 2) await this.delegate();
    mkdirSync(this.dirOf(guest), { recursive: true });
  }

  async set(guest: string, resources: Resources): Promise<void> {
    for (const { file, value, harmless } of this.controllers.flatMap((each) => knobsFor(each, this.version, resources)))
      await write(join(this.dirOf(guest), file), value, harmless);
  }

  /** Moves in what `find` gives, until it gives nothing new: a process may fork before it has been moved. */
  gather(guest: string, find: () => number[]): Promise<void> {
    return moveAll(find, this.dirOf(guest));
  }

  async remove(guest: string): Promise<void> {
    for (const deadline = Date.now() + removalPatienceMs; existsSync(this.dirOf(guest)); ) {
      await rmdir(this.dirOf(guest)).catch((error) => {
        // The last processes leave it a moment after they have ended.
        if (errorCode(error) !== "EBUSY" || Date.now() > deadline) throw error;
        return sleep(5);
      });
    }
  }

  private async delegate(): Promise<void> {
    const ours = () => this.inTheWay().filter(isOurs);
    if (ours().length > 0) {
      mkdirSync(join(this.dir, serverLeaf), { recursive: true });
      await moveAll(ours, join(this.dir, serverLeaf));
    }
    await write(join(this.dir, "cgroup.subtree_control"), this.controllers.map((each) => `+${each}`).join(" "));
  }

  /** The root, which has no `cgroup.type`, may hold processes. */
  private inTheWay(): number[] {
    if (this.version === 1 || !existsSync(join(this.dir, "cgroup.type"))) return [];
    return readFileSync(join(this.dir, "cgroup.procs"), "utf8").split("\n").filter(Boolean).map(Number);
  }
}

async function write(file: string, value: string | number, harmless?: string): Promise<void> {
  await writeFile(file, String(value), { flag: constants.O_WRONLY }).catch((error) => {
    if (errorCode(error) !== harmless) throw error;
  });
}

async function moveAll(find: () => number[], into: string): Promise<void> {
  const moved = new Set<number>();
  // Bounded, since a busy guest always has a new process. By then each is born inside.
  for (let round = 0; round < 10; round++) {
    const left = find().filter((pid) => !moved.has(pid));
    if (left.length === 0) return;
    for (const pid of left) {
      await write(join(into, "cgroup.procs"), pid, "ESRCH");
      moved.add(pid);
    }
  }
}

export function namespaceOf(pid: number | string, kind: "mnt" | "pid"): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/ns/${kind}`);
  } catch {
    return undefined;
  }
}

function lineOf(pid: number): number[] {
  const line: number[] = [];
  for (let next = pid; next > 0 && !line.includes(next); next = readStat(`/proc/${next}`)?.parent ?? 0) line.push(next);
  return line;
}

/** What runs in the keeper's namespace, what descends from that, and what started the server. No other is ever moved. */
function isOurs(pid: number): boolean {
  const own = namespaceOf("self", "mnt");
  return lineOf(process.pid).includes(pid) || lineOf(pid).some((each) => namespaceOf(each, "mnt") === own);
}
