import { execFile } from "node:child_process";
import { textStart } from "../contract/cut.js";

const longestOutput = 16 << 20;

interface Options {
  cwd?: string;
  input?: Buffer;
  /** Failures that do not count: the program's result stands if every line of its complaint matches. */
  harmless?: RegExp;
}

/**
 * Runs one of the host's own tools, and resolves to what it printed, one character for each byte. A failure's message
 * is what the tool said, and a full disk has its code.
 */
export function runProgram(
  file: string,
  args: string[],
  { cwd = "/", input, harmless }: Options = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    // Left behind by a killed server, it would go on writing where the next one cleans up.
    const tied = ["--pdeathsig=KILL", "--", file, ...args];
    const env = { PATH: "/usr/bin:/bin", LC_ALL: "C" };
    const options = { cwd, env, encoding: "latin1", maxBuffer: longestOutput } as const;
    const child = execFile("setpriv", tied, options, (error, printed, said) => {
      const lines = said.trim().split("\n");
      if (!error || (error.code === 1 && lines.every((line) => harmless?.test(line)))) return resolve(printed);
      const code = /(No space left on device|Disk quota exceeded)$/m.test(said) ? "ENOSPC" : error.code;
      reject(Object.assign(new Error(textStart(said.trim(), 500) || error.message), { code }));
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}
