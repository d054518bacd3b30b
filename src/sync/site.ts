import type { Writable } from "node:stream";
import type { operations } from "./operations.js";

type Operations = typeof operations;

export interface Program {
  stdin: Writable;
  stdout: AsyncIterable<Buffer>;
  /** Rejects if the program could not run, or was ended from outside. */
  ended: Promise<{ code: number; stderr: string }>;
  cancel(): void;
}

/** Where a working tree is: on the user's machine, or in a workspace. Sync does all its work through these two calls. */
export interface Site {
  /** Starts that machine's git. `env` is added to its usual variables. */
  git(args: string[], cwd: string, env: Record<string, string>): Promise<Program>;
  /** Runs one of the file operations there. */
  call<Name extends keyof Operations>(
    name: Name,
    args: Parameters<Operations[Name]>[0],
    input?: AsyncIterable<Buffer>,
  ): Promise<Awaited<ReturnType<Operations[Name]>>>;
}
