import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Children } from "./spawn.js";

export interface Detached {
  pid: number;
  exited: Promise<number>;
}

/** Runs crun or runc so that it detaches, and leaves the guest's process to us. */
export class Runtime {
  private readonly underWay = new Set<Promise<unknown>>();

  constructor(
    private readonly children: Children,
    /** Where the runtime's pid files and logs go: this process's working directory. */
    readonly dir: string,
  ) {}

  detach(name: string, runtime: string[], [verb, ...args]: [string, ...string[]], stdio: number[]): Promise<Detached> {
    const pidFile = join(this.dir, `${name}.pid`);
    // By way of our working directory, since crun takes a colon in this path for the end of a scheme.
    const log = `/proc/${process.pid}/cwd/${name}.log`;
    const argv = [...runtime, `--log=${log}`, "--log-format=json", verb, "--detach", `--pid-file=${pidFile}`, ...args];
    const launch = (async () => {
      try {
        const status = await this.children.run(argv, stdio);
        if (status !== 0) throw new Error(lastMessage(log) ?? `the runtime ended with status ${status}`);
        const pid = Number(readFileSync(pidFile, "utf8"));
        return { pid, exited: this.children.adopt(pid) };
      } finally {
        for (const file of [pidFile, log]) rmSync(file, { force: true });
      }
    })();
    const done = launch
      .catch(() => {})
      .then(() => {
        this.underWay.delete(done);
        if (this.underWay.size === 0) this.children.forgetUnclaimed();
      });
    this.underWay.add(done);
    return launch;
  }

  /** Resolves once the launches that have begun are through. */
  async settled(): Promise<void> {
    await Promise.all(this.underWay);
  }
}

function lastMessage(log: string): string | undefined {
  const line = existsSync(log) && readFileSync(log, "utf8").trim().split("\n").at(-1);
  try {
    return line ? (JSON.parse(line) as { msg?: string }).msg : undefined;
  } catch {
    return line || undefined;
  }
}
