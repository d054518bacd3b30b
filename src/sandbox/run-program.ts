import { execFile } from "node:child_process";

/** Runs one of the host's own tools. A failure's message is what the tool said, and a full disk has its code. */
export function runProgram(file: string, args: string[], cwd = "/"): Promise<void> {
  return new Promise((resolve, reject) => {
    // Left behind by a killed server, it would go on writing where the next one cleans up.
    const tied = ["--pdeathsig=KILL", "--", file, ...args];
    execFile("setpriv", tied, { cwd, env: { PATH: "/usr/bin:/bin", LC_ALL: "C" } }, (error, _out, said) => {
      if (!error) return resolve();
      const code = /No space left|Disk quota exceeded/.test(said) ? "ENOSPC" : undefined;
      reject(Object.assign(new Error(said.trim().slice(0, 500) || error.message), { code }));
    });
  });
}
