import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import koffi from "koffi";

const libc = koffi.load("libc.so.6");

function systemError(call: string, errno: number): NodeJS.ErrnoException {
  // libuv has no name for this one.
  const code = errno === constants.errno.ECHILD ? "ECHILD" : getSystemErrorName(-errno);
  return Object.assign(new Error(`${call}: ${code}`), { code, errno: -errno, syscall: call });
}

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export interface Call<Args extends unknown[]> {
  (...args: Args): number;
  /** The same on a pool thread, for calls that can wait on a disk. */
  async(...args: Args): Promise<number>;
}

function checked<Args extends unknown[]>(name: string, raw: ReturnType<typeof libc.func>, ...first: number[]) {
  const call = (...args: Args) => {
    const result = raw(...first, ...args) as number;
    if (result < 0) throw systemError(name, koffi.errno());
    return result;
  };
  call.async = (...args: Args) =>
    new Promise<number>((resolve, reject) => {
      raw.async(...first, ...args, (error: unknown, result: number) => {
        if (error || result < 0) reject(error ?? systemError(name, koffi.errno()));
        else resolve(result);
      });
    });
  return call as Call<Args>;
}

/** A libc function that returns -1 and sets errno. It throws as Node's own calls do. */
export function bind<Args extends unknown[]>(name: string, parameters: string[], result = "int"): Call<Args> {
  return checked(name, libc.func(name, result, parameters));
}

/** A libc function that returns its errno, as the posix_spawn family does. */
export function bindPosix<Args extends unknown[]>(name: string, parameters: string[]): (...args: Args) => void {
  const raw = libc.func(name, "int", parameters);
  return (...args) => {
    const errno = raw(...args) as number;
    if (errno !== 0) throw systemError(name, errno);
  };
}

/** A system call that older libcs have no function for. From 424 up, the numbers are the same on every CPU. */
export function bindSyscall<Args extends unknown[]>(name: string, number: number, parameters: string[]): Call<Args> {
  return checked(name, libc.func("syscall", "long", ["long", ...parameters]), number);
}

export const O_CLOEXEC = 0o2000000;
export const O_PATH = 0o10000000;
