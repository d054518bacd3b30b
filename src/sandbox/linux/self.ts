import { closeSync, openSync } from "node:fs";
import { bind, errorCode } from "./libc.js";

const flock = bind<[number, number]>("flock", ["int", "int"]);
const fcntl = bind<[number, number, number]>("fcntl", ["int", "int", "long"]);
const execve = bind<[string, (string | null)[], (string | null)[]]>("execve", [
  "str",
  "const char **",
  "const char **",
]);
const LOCK_EX_NB = 2 | 4;
const F_SETFD = 2;

/** Takes a lock that lasts as long as the descriptor, which it returns. Undefined when another process has it. */
export function tryLock(file: string): number | undefined {
  const fd = openSync(file, "a", 0o600);
  try {
    flock(fd, LOCK_EX_NB);
    return fd;
  } catch (error) {
    closeSync(fd);
    if (errorCode(error) === "EAGAIN") return undefined;
    throw error;
  }
}

export function setInherited(fd: number, inherited: boolean): void {
  fcntl(fd, F_SETFD, inherited ? 0 : 1);
}

/** Replaces this process's program. The pid, the standard streams and the descriptors in `keep` stay. */
export function replaceProgram([file, ...args]: [string, ...string[]], env: NodeJS.ProcessEnv, keep: number[]): never {
  // Node marks even its standard streams close-on-exec.
  for (const fd of [0, 1, 2, ...keep]) setInherited(fd, true);
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  execve(file, [file, ...args, null], [...variables, null]);
  throw new Error(`${file} did not start`);
}
