import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { refusal } from "../contract/errors.js";
import { saysDiskIsFull } from "./git.js";
import { operations } from "./operations.js";
import type { Site } from "./site.js";

/** These would point git at another repository, as they do inside a hook. */
const redirecting =
  /^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE|PREFIX|DEFAULT_HASH|\w+_PATHSPECS)$/;

const diskFull = (said: string) => refusal("local_disk_full", { detail: `A disk of this machine is full: ${said}` });

/** The machine that this process runs on. */
export const localSite: Site = {
  async git(args, cwd, env) {
    const inherited = Object.entries(process.env).filter(([name]) => !redirecting.test(name));
    const child = spawn("git", args, { cwd, env: { ...Object.fromEntries(inherited), ...env } });
    await once(child, "spawn").catch((cause) => {
      throw new Error(`Cannot run git on this machine (${cause.code}). Install it, and put it on PATH.`, { cause });
    });
    const ended = Promise.all([once(child, "close"), text(child.stderr)]);
    const exit = ended.then(([[code], stderr]) => {
      if (code !== 0 && saysDiskIsFull(stderr)) throw diskFull(stderr.trim());
      return { code: code ?? 128, stderr };
    });
    exit.catch(() => {});
    return {
      stdin: child.stdin,
      stdout: child.stdout,
      ended: exit,
      cancel: () => void child.kill(),
    };
  },

  async call(name, args, input) {
    const operation = operations[name] as (args: unknown, input: AsyncIterable<Buffer>) => unknown;
    return operation(args, input ?? Readable.from([])) as never;
  },
};
