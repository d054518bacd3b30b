import { closeSync, constants, existsSync, fstatSync, openSync, readdirSync, readFileSync, readSync } from "node:fs";
import { constants as os } from "node:os";
import { bindSyscall, errorCode, O_CLOEXEC, O_PATH } from "./libc.js";
import { poll } from "./poll.js";
import { hasEnded, isAlive, type ProcessId, readStat, type Stat } from "./process-id.js";

const sendSignal = bindSyscall<[number, number, null, 0]>("pidfd_send_signal", 424, ["long", "long", "void *", "long"]);
const openat2 = bindSyscall<[number, string, BigUint64Array, number]>("openat2", 437, [
  "long",
  "str",
  "void *",
  "size_t",
]);
const RESOLVE_NO_XDEV = 0x01n;
const RESOLVE_NO_MAGICLINKS = 0x02n;
const RESOLVE_IN_ROOT = 0x10n;

export interface Member extends Stat {
  /** Its pid inside the container. */
  pid: number;
}

const isGone = (error: unknown) => errorCode(error) === "ENOENT" || errorCode(error) === "ESRCH";

/**
 * A running container, seen from outside through its init's directory in /proc. That directory is held open, so a
 * pid that is used again cannot be mistaken for it. The container's own /proc is a mount point, which a guest with
 * no right to mount can neither replace nor fake.
 */
export class Container {
  private constructor(private fd: number) {}

  static open(init: ProcessId): Container | undefined {
    try {
      const container = new Container(openSync(`/proc/${init.pid}`, constants.O_DIRECTORY));
      if (isAlive(init)) return container;
      container.close();
    } catch (error) {
      if (!isGone(error)) throw error;
    }
    return undefined;
  }

  close(): void {
    if (this.fd >= 0) closeSync(this.fd);
    this.fd = -1;
  }

  private get dir() {
    return `/proc/self/fd/${this.fd}`;
  }

  isRunning(): boolean {
    return existsSync(`${this.dir}/root`);
  }

  /** The name of the init's program. Undefined once it has ended. */
  initName(): string | undefined {
    try {
      return readFileSync(`${this.dir}/comm`, "utf8").trimEnd();
    } catch (error) {
      if (isGone(error)) return undefined;
      throw error;
    }
  }

  /** The init's directory in /proc. */
  openInit(): number {
    return openSync(this.dir, O_PATH);
  }

  openNetworkNamespace(): number {
    return openSync(`${this.dir}/ns/net`, "r");
  }

  /** Opens a path as the guest would, with its symlinks resolved inside its own root. */
  open(path: string, flags: number, resolve = 0n): number {
    const root = openSync(`${this.dir}/root`, O_PATH);
    try {
      const how = BigUint64Array.of(BigInt(flags | O_CLOEXEC), 0n, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS | resolve);
      // A rename or a mount anywhere on the host can make the kernel ask for another try.
      for (let tries = 1; ; tries++) {
        try {
          return openat2(root, path, how, how.byteLength);
        } catch (error) {
          if (errorCode(error) !== "EAGAIN" || tries === 32) throw error;
        }
      }
    } finally {
      closeSync(root);
    }
  }

  /** The first MiB of a regular file on the guest's own disk. Empty for anything else. */
  readSmallFile(path: string): string {
    let fd: number | undefined;
    try {
      fd = this.open(path, constants.O_RDONLY | constants.O_NONBLOCK, RESOLVE_NO_XDEV);
      const stat = fstatSync(fd);
      const data = Buffer.alloc(stat.isFile() ? Math.min(stat.size, 2 ** 20) : 0);
      return data.toString("utf8", 0, readSync(fd, data));
    } catch {
      return "";
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  hasDirectory(path: string): boolean {
    return this.has(path, constants.O_DIRECTORY);
  }

  has(path: string, flags = 0): boolean {
    try {
      closeSync(this.open(path, O_PATH | flags));
      return true;
    } catch {
      return false;
    }
  }

  /** The live processes, apart from init. */
  members(): Member[] {
    const proc = `${this.dir}/root/proc`;
    try {
      return readdirSync(proc).flatMap((name) => {
        const stat = name !== "1" && /^\d+$/.test(name) ? readStat(`${proc}/${name}`) : undefined;
        return stat && !hasEnded(stat) ? [{ ...stat, pid: Number(name) }] : [];
      });
    } catch (error) {
      if (isGone(error)) return [];
      throw error;
    }
  }

  /** Whether no thread of the process is running or inside a system call that could still write. */
  isStill(pid: number): boolean {
    const tasks = `${this.dir}/root/proc/${pid}/task`;
    try {
      return readdirSync(tasks).every((task) => /[TtZX]/.test(readStat(`${tasks}/${task}`)?.state ?? "X"));
    } catch (error) {
      if (isGone(error)) return true;
      throw error;
    }
  }

  /** The process's hard RLIMIT_LOCKS: a limit that Linux no longer enforces, and that children inherit. */
  tagOf(pid: number): number | undefined {
    try {
      const limits = readFileSync(`${this.dir}/root/proc/${pid}/limits`, "latin1");
      return Number(/^Max file locks +\S+ +(\S+)/m.exec(limits)?.[1]);
    } catch (error) {
      if (isGone(error)) return undefined;
      throw error;
    }
  }

  signal(pid: number, signal: keyof typeof os.signals): void {
    let fd: number | undefined;
    try {
      fd = openSync(`${this.dir}/root/proc/${pid}`, constants.O_DIRECTORY);
      sendSignal(fd, os.signals[signal], null, 0);
    } catch (error) {
      if (!isGone(error)) throw error;
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  /** Kills init, which takes every other process with it. Resolves to whether all were gone in time. */
  kill(timeoutMs: number): Promise<boolean> {
    try {
      sendSignal(this.fd, os.signals.SIGKILL, null, 0);
    } catch (error) {
      if (!isGone(error)) throw error;
    }
    // Init is a zombie only once the kernel has ended all the others.
    return poll(() => hasEnded(readStat(this.dir)), timeoutMs);
  }
}
