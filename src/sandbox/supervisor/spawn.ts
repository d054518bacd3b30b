import { closeSync } from "node:fs";
import { bind, bindPosix, errorCode } from "../linux/libc.js";
import { makePipe } from "../linux/pipe.js";

const prctl = bind<[number, number, 0, 0, 0]>("prctl", ["int", "ulong", "ulong", "ulong", "ulong"]);
const waitpid = bind<[number, Int32Array, number]>("waitpid", ["int", "void *", "int"]);
const initActions = bindPosix<[Buffer]>("posix_spawn_file_actions_init", ["void *"]);
const addDup2 = bindPosix<[Buffer, number, number]>("posix_spawn_file_actions_adddup2", ["void *", "int", "int"]);
const destroyActions = bindPosix<[Buffer]>("posix_spawn_file_actions_destroy", ["void *"]);
const initAttributes = bindPosix<[Buffer]>("posix_spawnattr_init", ["void *"]);
const setFlags = bindPosix<[Buffer, number]>("posix_spawnattr_setflags", ["void *", "short"]);
const setDefaultSignals = bindPosix<[Buffer, Buffer]>("posix_spawnattr_setsigdefault", ["void *", "void *"]);
const posixSpawn = bindPosix<[Int32Array, string, Buffer, Buffer, (string | null)[], (string | null)[]]>(
  "posix_spawn",
  ["void *", "str", "void *", "void *", "const char **", "const char **"],
);

const PR_SET_CHILD_SUBREAPER = 36;
const WNOHANG = 1;
const POSIX_SPAWN_SETSIGDEF = 0x04;
const POSIX_SPAWN_SETSIGMASK = 0x08;
/** Larger than libc's opaque structures on any CPU. */
const opaqueBytes = 1024;

/** A descriptor that is at its end of file. Never /dev/null: the runtime would give the host's to the guest's user. */
export function emptyInput(): number {
  const { read, write } = makePipe();
  closeSync(write);
  return read;
}

/**
 * Starts programs and learns their raw wait statuses, and those of the processes that they leave behind, which is
 * how a detached runtime hands over the guest's process. It reaps every child, so nothing else in this process may
 * start one. posix_spawn also copies no page tables, which makes it quicker than Node's own spawn.
 */
export class Children {
  private readonly attributes = Buffer.alloc(opaqueBytes);
  private readonly waiting = new Map<number, (status: number) => void>();
  /** A guest's process can end before the runtime has told us its pid. */
  private readonly unclaimed = new Map<number, number>();

  constructor() {
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    // Node ignores SIGPIPE, and an ignored signal would be inherited all the way into the guest.
    initAttributes(this.attributes);
    setDefaultSignals(this.attributes, Buffer.alloc(128, 0xff));
    setFlags(this.attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    process.on("SIGCHLD", () => this.reap());
  }

  /** Resolves to the wait status. `stdio` becomes the child's, and is closed here. */
  run(argv: string[], stdio: number[]): Promise<number> {
    const actions = Buffer.alloc(opaqueBytes);
    const pid = new Int32Array(1);
    initActions(actions);
    try {
      for (const [target, fd] of stdio.entries()) addDup2(actions, fd, target);
      posixSpawn(pid, argv[0] ?? "", actions, this.attributes, [...argv, null], ["PATH=/usr/bin:/bin", null]);
    } finally {
      destroyActions(actions);
      for (const fd of new Set(stdio)) closeSync(fd);
    }
    return new Promise((resolve) => this.waiting.set(pid[0] ?? -1, resolve));
  }

  /** The wait status of a process that one of our children left behind. */
  adopt(pid: number): Promise<number> {
    const status = this.unclaimed.get(pid);
    this.unclaimed.delete(pid);
    return status === undefined ? new Promise((resolve) => this.waiting.set(pid, resolve)) : Promise.resolve(status);
  }

  /** Call it when no runtime is under way, so that an old status cannot be taken for a new process's. */
  forgetUnclaimed(): void {
    this.unclaimed.clear();
  }

  private reap(): void {
    const status = new Int32Array(1);
    try {
      for (let pid = waitpid(-1, status, WNOHANG); pid > 0; pid = waitpid(-1, status, WNOHANG)) {
        const resolve = this.waiting.get(pid);
        this.waiting.delete(pid);
        if (resolve) resolve(status[0] ?? 0);
        else this.unclaimed.set(pid, status[0] ?? 0);
      }
    } catch (error) {
      if (errorCode(error) !== "ECHILD") throw error;
    }
  }
}
