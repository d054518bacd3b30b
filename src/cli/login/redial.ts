import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import type { Environment } from "../../contract/settings.js";
import type { Errand, TunnelAnswer, TunnelRequest } from "../../sdk/login/handshake.js";
import type { Route } from "../../sdk/login/tunnel.js";
import { SshLine } from "./ssh-line.js";

/** A connection that has been silent for `busyMs`, as after a sleep, gets only `idleMs` to show that it lives. */
const patience = { idleMs: 4000, busyMs: 30_000, dialMs: 60_000, startMs: 90_000 };
/** A page opens several connections at once, and one look at the server serves them all. */
const freshMs = 1000;
const retryMs = 5000;

type Asked = Omit<TunnelRequest, "verb"> & { verb: Errand };

/** Keeps a line to the server, and replaces it when it has died or the server has moved. */
export class Redial {
  private line: SshLine | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private readonly waiting = new Map<Errand, Promise<TunnelAnswer>>();
  private agent: string | undefined;
  /** By the wall clock, which alone runs on while the machine sleeps. */
  private reachedAt = 0;
  private usedAt = 0;
  private failed: { error: Error; retryAt: number } | undefined;

  constructor(
    private readonly route: Route,
    private readonly env: Environment,
  ) {}

  get isBusy(): boolean {
    return this.waiting.size > 0;
  }

  /** Errands take turns, and those of one kind that wait together share an answer. */
  reach(asked: Asked): Promise<TunnelAnswer> {
    const turn =
      this.waiting.get(asked.verb) ??
      this.queue.then(() => this.run(asked)).finally(() => this.waiting.delete(asked.verb));
    this.waiting.set(asked.verb, turn);
    this.queue = turn.catch(() => {});
    return turn;
  }

  /** A connection to the server. */
  async dial(): Promise<Socket> {
    if (!this.line?.isOpen || Date.now() - this.reachedAt > freshMs) await this.reach({ verb: "find" });
    const line = this.line as SshLine;
    // Without its socket file, which a cleaner of /tmp may take, ssh is of no more use.
    return line.dial().on("error", ({ code }: NodeJS.ErrnoException) => code === "ENOENT" && line.close());
  }

  noteTraffic(): void {
    this.usedAt = Date.now();
  }

  close(): void {
    this.line?.close();
  }

  private async run(asked: Asked): Promise<TunnelAnswer> {
    const { url, tunnel } = this.route;
    this.agent = asked.agent ?? this.agent;
    this.reachedAt = 0;
    const old = this.line?.isOpen ? this.line : undefined;
    const waitMs = Date.now() - this.usedAt > patience.busyMs ? patience.idleMs : patience.busyMs;
    let answer = old && (await this.within(waitMs, old, this.look(old)).catch(() => old.close()));
    let line = old;
    if (!line || !answer) {
      line = await this.open(asked);
      answer = await this.within(patience.busyMs, line, this.look(line));
    }
    if (!tunnel.shared && (asked.verb === "pair" || (asked.verb === "start" && !answer.address))) {
      answer = await this.within(patience.startMs, line, line.ask(asked.verb));
    }
    if (answer.error) throw new Error(`On ${url}: ${answer.error}`);
    if (!answer.address) {
      throw new Error(`No server runs for this account on ${url}. To use another account's, log in with --shared.`);
    }
    if (!/^([\w.-]+|\[[\da-f:.]+\]):\d+$/.test(answer.address)) throw new Error(`${url} named no usable address.`);
    tunnel.address = answer.address;
    // Together: a line that runs the program directly skips the shell that knew the home.
    tunnel.remoteProgram = answer.remoteProgram;
    tunnel.remoteHome = answer.remoteHome;
    if (line.address !== answer.address) line = await this.open(asked);
    if (line !== old && !tunnel.shared) {
      await this.within(patience.busyMs, line, line.probe()).catch((error) => {
        this.close();
        throw error;
      });
    }
    this.reachedAt = this.usedAt = Date.now();
    return answer;
  }

  private async look(line: SshLine): Promise<TunnelAnswer> {
    if (!this.route.tunnel.shared) return line.ask("find");
    await line.probe();
    return { address: line.address };
  }

  private async open({ verb, prompts = false }: Asked): Promise<SshLine> {
    const { url, tunnel } = this.route;
    if (verb === "find" && this.failed && Date.now() < this.failed.retryAt) throw this.failed.error;
    this.close();
    const agent = [this.agent, this.env.SSH_AUTH_SOCK, tunnel.agent].find((path) => path && existsSync(path));
    const line = await SshLine.open(this.route, { ...this.env, ...(agent && { SSH_AUTH_SOCK: agent }) }, prompts);
    this.line = line;
    try {
      await (prompts ? line.ready() : this.within(patience.dialMs, line, line.ready()));
    } catch (caught) {
      line.close();
      const error = caught as Error;
      const isRefused = /Permission denied \(|Host key verification failed/.test(error.message);
      if (isRefused && !prompts)
        error.message += `\nIf ssh has to ask you something, run \`coppice login ${url}\` on a terminal.`;
      // A page that keeps reloading must not get this machine banned from the box.
      this.failed = { error, retryAt: isRefused ? Number.POSITIVE_INFINITY : Date.now() + retryMs };
      throw error;
    }
    this.failed = undefined;
    return line;
  }

  /** Closes a line that is too slow, since its late answer would be taken for the next one. */
  private within<Result>(ms: number, line: SshLine, work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        line.close();
        reject(line.failure(`${this.route.url} did not answer within ${ms / 1000} s.`));
      }, ms);
      work.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}
