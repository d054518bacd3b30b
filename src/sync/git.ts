import { once } from "node:events";
import { refusal } from "../contract/errors.js";
import { type Bytes, bytesOf, textOf } from "./bytes.js";
import type { Program, Site } from "./site.js";

export class GitFailed extends Error {
  override readonly name = "GitFailed";
}

/** For a ref's lock that it has made and cannot write to, git gives no reason. */
export const saysDiskIsFull = (stderr: string) =>
  /No space left on device|Disk quota exceeded|Out of diskspace|couldn't write '.*\.lock'/.test(stderr);

/** A string is raw. */
type Input = string | Bytes;

/** `core.fsmonitor=false` would name a program before git 2.35. */
const quiet = [
  "--no-optional-locks",
  "--no-replace-objects",
  "-c",
  "core.hooksPath=/dev/null",
  "-c",
  "core.fsmonitor=",
];

/** A list of two million files fits, and a guest that prints for ever does not. */
const outputBytes = 2 ** 28;

/** A site's git, in one directory. It runs no hook, and refreshes no index unasked. Its output is raw. */
export class Git {
  constructor(
    readonly site: Site,
    readonly cwd: string,
    private readonly env: Record<string, string> = {},
    private readonly settings: string[] = [],
  ) {}

  with(env: Record<string, string>, cwd = this.cwd): Git {
    return new Git(this.site, cwd, { ...this.env, ...env }, this.settings);
  }

  /** With more settings, each as `NAME=VALUE`. */
  configured(...settings: string[]): Git {
    return new Git(this.site, this.cwd, this.env, [...this.settings, ...settings.flatMap((each) => ["-c", each])]);
  }

  /** Its output, which fails at the end if git or the input did. `allowed` is the greatest exit code that is no failure. */
  async *stream(args: string[], input: Input = "", allowed = 0): AsyncGenerator<Buffer, number> {
    const env = { LC_ALL: "C", GIT_TERMINAL_PROMPT: "0", ...this.env };
    const program = await this.site.git([...quiet, ...this.settings, ...args], this.cwd, env);
    let inputFailure: unknown;
    const fed = feed(program, typeof input === "string" ? [bytesOf(input)] : input).catch((error) => {
      inputFailure = error;
      program.cancel();
    });
    try {
      yield* program.stdout;
      const { code, stderr } = await program.ended.catch((error) => Promise.reject(inputFailure ?? error));
      if (code <= allowed) await fed;
      if (inputFailure) throw inputFailure;
      if (code > allowed) throw new GitFailed(`git ${args[0]} failed in ${this.cwd}: ${stderr.trim()}`);
      return code;
    } finally {
      program.cancel();
    }
  }

  async run(args: string[], input?: Input, allowed?: number): Promise<string> {
    let output = "";
    for await (const chunk of this.stream(args, input, allowed)) {
      output += chunk.toString("latin1");
      if (output.length > outputBytes)
        throw refusal("diff_too_large", { detail: `git ${args[0]} printed over 256 MiB.` });
    }
    return output;
  }

  async exitCode(args: string[], allowed = 1): Promise<number> {
    const output = this.stream(args, "", allowed);
    for (;;) {
      const { done, value } = await output.next();
      if (done) return value;
    }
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

/** Git need not read all of its input. */
async function feed({ stdin, ended }: Program, input: Bytes): Promise<void> {
  const over = new AbortController();
  const stop = () => over.abort();
  ended.then(stop, stop);
  stdin.on("error", stop);
  for await (const chunk of input) {
    if (!stdin.write(chunk)) await once(stdin, "drain", over).catch(() => {});
    if (over.signal.aborted) return;
  }
  stdin.end();
}
