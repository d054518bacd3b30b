import { spawn } from "node:child_process";
import { once } from "node:events";
import { devNull } from "node:os";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

/** A file's name need not be UTF-8, so what passes to and from git is a string with one character for each byte. */
export const bytesOf = (raw: string) => Buffer.from(raw, "latin1");
export const rawOf = (text: string) => Buffer.from(text).toString("latin1");
export const textOf = (raw: string) => bytesOf(raw).toString();
export const joined = (items: string[], end = "\0") => items.map((item) => item + end).join("");

export class GitFailed extends Error {
  override readonly name = "GitFailed";
}

type Input = string | AsyncIterable<Uint8Array>;

/** These would point git at another repository, as they do inside a hook. */
const redirecting =
  /^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE|PREFIX|DEFAULT_HASH|\w+_PATHSPECS)$/;
const quiet = [
  "--no-optional-locks",
  "--no-replace-objects",
  "-c",
  `core.hooksPath=${devNull}`,
  "-c",
  "core.fsmonitor=",
];

/** This machine's git, in one directory. It runs no hook, and refreshes no index. */
export class Git {
  constructor(
    readonly cwd: string,
    private readonly env: Record<string, string> = {},
  ) {}

  with(env: Record<string, string>, cwd = this.cwd): Git {
    return new Git(cwd, { ...this.env, ...env });
  }

  /** Its output, which fails at the end if git or the input did. `allowed` is the greatest exit code that is no failure. */
  async *stream(args: string[], input: Input = "", allowed = 0): AsyncGenerator<Buffer> {
    const inherited = Object.entries(process.env).filter(([name]) => !redirecting.test(name));
    const env = { ...Object.fromEntries(inherited), LC_ALL: "C", ...this.env };
    const child = spawn("git", [...quiet, ...args], { cwd: this.cwd, env });
    await once(child, "spawn").catch((cause) => {
      throw new Error(`Cannot run git on this machine (${cause.code}). Install it, and put it on PATH.`, { cause });
    });
    const ended = Promise.all([once(child, "close"), text(child.stderr)]);
    let inputFailure: unknown;
    const source = async function* () {
      try {
        for await (const chunk of typeof input === "string" ? [bytesOf(input)] : input) yield chunk;
      } catch (error) {
        inputFailure = error;
      }
    };
    // Git need not read all of its input.
    const fed = pipeline(source(), child.stdin).catch(() => {});
    try {
      yield* child.stdout;
      const [[[code], said]] = await Promise.all([ended, fed]);
      if (inputFailure) throw inputFailure;
      if (code === null || code > allowed)
        throw new GitFailed(`git ${args[0]} failed in ${this.cwd}: ${said.trim().slice(-2000)}`);
    } finally {
      child.kill();
    }
  }

  async run(args: string[], input?: Input, allowed?: number): Promise<string> {
    let output = "";
    for await (const chunk of this.stream(args, input, allowed)) output += chunk.toString("latin1");
    return output;
  }

  /** One line, or nothing where git answers "no" with exit code 1. */
  async line(...args: string[]): Promise<string> {
    return (await this.run(args, "", 1)).replace(/\n$/, "");
  }

  async lines(args: string[], input?: string): Promise<string[]> {
    return (await this.run(args, input)).split("\n").slice(0, -1);
  }

  /** Output whose items end in NUL. */
  async list(args: string[], input?: string): Promise<string[]> {
    return (await this.run(args, input)).split("\0").slice(0, -1);
  }

  /** Where the repository keeps one of its files. */
  async path(name: string): Promise<string> {
    return textOf(await this.line("rev-parse", "--path-format=absolute", "--git-path", name));
  }
}
