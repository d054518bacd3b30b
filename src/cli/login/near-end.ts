import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import { json } from "node:stream/consumers";
import type { Environment } from "../../contract/settings.js";
import { admit, ask, greeting, portsOf, type TunnelAnswer } from "../../sdk/login/handshake.js";
import { savedLogin, type TunnelPlan } from "../../sdk/login/saved.js";
import type { Route } from "../../sdk/login/tunnel.js";
import type { Context } from "../context.js";
import { Redial } from "./redial.js";

const abandonedMs = 60_000;

/**
 * The process that holds a login's local port. It outlives each ssh connection, so that the port stays the same and
 * nobody else's while the line is down. Its route comes on standard input, and it prints a line when it has settled.
 */
export async function runNearEnd({ env, output }: Context): Promise<void> {
  const route = (await json(process.stdin)) as Route;
  const plan = route.tunnel;
  const redial = new Redial(route, env);
  process.on("exit", () => redial.close());
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(0));
  process.on("SIGHUP", () => {});

  const control = async (socket: Socket, line: string) => {
    const admitted = admit(plan, socket.localPort ?? 0, line);
    if (!admitted) return void socket.destroy();
    const { verb, ...asked } = admitted.request;
    socket.write(`${admitted.proof}\n`);
    let answer: TunnelAnswer = {};
    if (verb === "close") {
      for (const listener of listeners) listener.close();
      redial.close();
      socket.on("close", () => process.exit(0));
    } else if (verb !== "prove") {
      answer = await redial.reach({ verb, ...asked }).catch((error: Error) => ({ error: error.message }));
    }
    socket.end(`${JSON.stringify(answer)}\n`).resume();
  };

  const listeners = await takePort(plan, (socket) => {
    socket.on("error", () => {}).once("end", () => socket.bytesRead === 0 && socket.destroy());
    socket.once("data", (first: Buffer) => {
      socket.pause();
      const isControl = first.toString("latin1", 0, greeting.length) === greeting;
      void (isControl ? control(socket, first.toString()) : carry(socket, first, redial));
    });
  });
  await output.write(1, "settled\n").catch(() => {});
  if (listeners.length === 0) return;
  setInterval(() => redial.isBusy || isSaved(plan, env) || process.exit(0), abandonedMs);
}

async function carry(near: Socket, first: Buffer, redial: Redial): Promise<void> {
  const far = await redial.dial().catch(() => undefined);
  if (!far) {
    // Any page can read this, so the cause is left to the CLI.
    const body = "The ssh tunnel cannot reach Coppice. `coppice status` reconnects, or says why it cannot.\n";
    const head = `HTTP/1.1 502 Bad Gateway\r\ncontent-type: text/plain\r\ncontent-length: ${body.length}`;
    return void near.end(`${head}\r\nconnection: close\r\n\r\n${body}`).resume();
  }
  if (near.destroyed) return void far.destroy();
  far.write(first);
  for (const [from, to] of [
    [near, far],
    [far, near],
  ] as const) {
    from.pipe(to);
    from.on("data", () => redial.noteTraffic()).on("close", () => to.destroySoon());
  }
}

/** Listens on the best free port. Of tunnels that start together one gets it, and the others, finding it, get none. */
async function takePort(plan: TunnelPlan, accept: (socket: Socket) => void): Promise<Server[]> {
  const listen = async (host: string, port: number) => {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, accept).listen(port, host);
    return once(server, "listening").then(
      () => server.on("error", () => {}),
      (error: NodeJS.ErrnoException) => error.code,
    );
  };
  for (const port of portsOf(plan)) {
    const v4 = await listen("127.0.0.1", port);
    if (typeof v4 !== "object") {
      if (await ask(plan, port, { verb: "prove" })) break;
      continue;
    }
    // Browsers try ::1 first for *.localhost, so whoever had the port there would get the links' cookies.
    const v6 = await listen("::1", port);
    if (v6 !== "EADDRINUSE") return typeof v6 === "object" ? [v4, v6] : [v4];
    v4.close();
  }
  return [];
}

function isSaved({ secret }: TunnelPlan, env: Environment): boolean {
  try {
    return savedLogin(env)?.tunnel?.secret === secret;
  } catch {
    return false;
  }
}
