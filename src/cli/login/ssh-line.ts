import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { textEnd } from "../../contract/cut.js";
import type { Environment } from "../../contract/settings.js";
import type { Errand, TunnelAnswer } from "../../sdk/login/handshake.js";
import type { Route } from "../../sdk/login/tunnel.js";
import { farCommand, farScript, marks } from "./far-script.js";
import { parseSshUrl } from "./ssh-url.js";

/** These outrank the person's config, where the opposite would break a tunnel. */
const sshOptions = [
  // A forward that was made through their own master connection would outlive this process.
  "ControlPath=none",
  "RemoteCommand=none",
  "ClearAllForwardings=no",
  // Their config's own forwards may be held by another session.
  "ExitOnForwardFailure=no",
  "ConnectTimeout=15",
  "ServerAliveInterval=10",
  "ServerAliveCountMax=3",
];

/** Where ssh listens for this process. */
type Mouth = { path: string } | { host: string; port: number };

/** One ssh connection: a forward to one address on the box and, unless the server is shared, the far end. */
export class SshLine {
  readonly address: string;
  isOpen = true;
  private readonly ssh: ChildProcessWithoutNullStreams;
  private readonly lines: AsyncIterator<string>;
  private readonly ended: Promise<unknown>;
  private said = "";

  static async open(route: Route, env: Environment, prompts: boolean): Promise<SshLine> {
    if (process.platform === "win32") return new SshLine(route, env, prompts, await freePort());
    // A socket's path is limited to about 100 bytes, and ssh splits a forward at colons.
    const dir = mkdtempSync(join(/^[\w/.-]{1,70}$/.test(tmpdir()) ? tmpdir() : "/tmp", "coppice-ssh-"));
    return new SshLine(route, env, prompts, { path: join(dir, "s") });
  }

  private constructor(
    private readonly route: Route,
    env: Environment,
    prompts: boolean,
    private readonly mouth: Mouth,
  ) {
    const { tunnel, url } = route;
    this.address = tunnel.address;
    const options = [...sshOptions, ...(prompts ? [] : ["BatchMode=yes"])].flatMap((option) => ["-o", option]);
    const forward = `${"path" in mouth ? mouth.path : `${mouth.host}:${mouth.port}`}:${this.address}`;
    const { destination } = parseSshUrl(url);
    const rest = tunnel.shared ? ["-N", ...destination] : [...destination, farCommand];
    this.ssh = spawn("ssh", ["-T", "-a", "-x", ...options, "-L", forward, ...rest], {
      env,
      // BatchMode does not reach a jump host's ssh, which would ask on the terminal of a login that is long over.
      detached: !prompts && process.platform !== "win32",
      windowsHide: true,
    });
    this.ssh.stderr.on("data", (data) => {
      this.said = textEnd(this.said + data, 2000);
    });
    this.ssh.stdin.on("error", () => {});
    if (!tunnel.shared) this.ssh.stdin.write(`${farScript(tunnel)}\n`);
    this.lines = createInterface(this.ssh.stdout)[Symbol.asyncIterator]();
    this.ended = once(this.ssh, "exit")
      // Its last words may come later, and a ProxyCommand may keep the pipe open for good.
      .then<unknown>(() => this.ssh.stderr.closed || Promise.race([once(this.ssh.stderr, "close"), sleep(200)]))
      .catch((error: Error) => {
        this.said = `Cannot run ssh (${error.message}). Install OpenSSH's client.`;
      })
      .finally(() => this.close());
  }

  /** Resolves once ssh is through, and the far end runs. */
  async ready(): Promise<void> {
    const { url, tunnel } = this.route;
    if (tunnel.shared) {
      while (this.isOpen && !(await this.listens())) await sleep(25);
      if (!this.isOpen) throw this.failure(`ssh could not connect to ${url}.`);
    } else if ("missing" in (await this.answer(`Could not run Coppice through ${url}.`))) {
      throw new Error(
        `Coppice was not found on ${url}. Install it there, or say how to run it: ` +
          `--remote-command 'node ~/coppice/dist/coppice.js'. If the server is another account's, add --shared.`,
      );
    }
  }

  ask(errand: Errand): Promise<TunnelAnswer> {
    this.ssh.stdin.write(`${errand}\n`);
    return this.answer(`The connection to ${this.route.url} broke.`);
  }

  /** Sends a request with no token through the forward. */
  async probe(): Promise<void> {
    const socket = this.dial();
    socket.write("HEAD /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n");
    const first = await socket[Symbol.asyncIterator]()
      .next()
      .catch(() => undefined);
    socket.destroy();
    if (String(first?.value).startsWith("HTTP/")) return;
    throw this.failure(
      `No server answers at ${this.address} on ${this.route.url}. It must run there, and sshd must allow TCP forwarding.`,
    );
  }

  dial(): Socket {
    return connect({ ...this.mouth, allowHalfOpen: true });
  }

  close(): void {
    this.isOpen = false;
    // SIGKILL would leave a ProxyCommand behind, and a password prompt's terminal without its echo.
    this.ssh.kill();
    setTimeout(() => this.ssh.kill("SIGKILL"), 1000).unref();
    if ("path" in this.mouth) rmSync(join(this.mouth.path, ".."), { recursive: true, force: true });
  }

  failure(what: string): Error {
    return new Error(`${what}\n${this.said.replaceAll("\r", "").trim()}`.trim());
  }

  private listens(): Promise<boolean> {
    const socket = this.dial();
    return once(socket, "connect")
      .then(
        () => true,
        () => false,
      )
      .finally(() => socket.destroy());
  }

  private async answer(otherwise: string): Promise<TunnelAnswer> {
    for (;;) {
      const { done, value } = await this.lines.next();
      if (done) break;
      const at = value.indexOf(marks.answer);
      if (at >= 0) return JSON.parse(value.slice(at + marks.answer.length));
    }
    await this.ended;
    throw this.failure(otherwise);
  }
}

/** Windows's ssh forwards from no socket file. */
async function freePort(): Promise<Mouth> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return { host: "127.0.0.1", port };
}
