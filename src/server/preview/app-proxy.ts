import {
  Agent,
  type ClientRequest,
  type ClientRequestArgs,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type ServerResponse,
  request as send,
} from "node:http";
import type { Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import type { PortDialler } from "../../core/links/dialler.js";
import { entryPath } from "./entry.js";
import { answerHeaders, requestHeaders, type Visit, without } from "./headers.js";

type Failed = (error: unknown) => void;

/** Pools connections into guests. To it, a workspace's id is a host name. */
class GuestAgent extends Agent {
  constructor(private readonly ports: PortDialler) {
    // Idle connections go before Node's own servers would close them, at 5 s, under a request.
    super({ keepAlive: true, timeout: 4000 });
  }

  override createConnection(
    { host, port }: ClientRequestArgs,
    callback?: (error: Error | null, socket: Duplex) => void,
  ) {
    const done = callback as (error: unknown, socket?: Duplex) => void;
    this.ports.dial(String(host), Number(port)).then((socket) => done(null, socket), done);
    return undefined;
  }
}

/**
 * Goes ahead of a service worker's script, on its first line. A worker that answers every page from its cache would
 * otherwise swallow the entry, and nobody could sign in again.
 */
const workerPreamble = `self.addEventListener("fetch",e=>{if(new URL(e.request.url).pathname==="${entryPath}")e.stopImmediatePropagation()});`;

/** Passes a visitor's traffic to the app, and the app's back. Neither sees what is Coppice's. */
export class AppProxy {
  private readonly agent: Agent;

  constructor(ports: PortDialler) {
    this.agent = new GuestAgent(ports);
  }

  request(visit: Visit, request: IncomingMessage, response: ServerResponse, failed: Failed): void {
    const { method, headers: sent } = request;
    const hasBody = sent["content-length"] !== undefined || sent["transfer-encoding"] !== undefined;
    const isRead = method === "GET" || method === "HEAD";
    const isWorker = sent["service-worker"] === "script";
    const headers = requestHeaders(request, visit);
    if (!hasBody && !isRead) headers.push("Content-Length", "0");
    const asked = this.ask(visit, request, isWorker ? without(headers, "accept-encoding") : headers);

    let answered: IncomingMessage | undefined;
    asked.on("response", (answer) => {
      answered = answer;
      try {
        relay(visit, answer, response, isWorker);
      } catch (error) {
        failed(error);
      }
    });
    asked.on("error", (error) => {
      if (answered || response.destroyed) return;
      // The app may close an idle connection just as it is used again.
      if (asked.reusedSocket && isRead && !hasBody) this.request(visit, request, response, failed);
      else failed(error);
    });
    // Node tells of a switch of protocols that nobody asked for only by hanging up, unless this is heard.
    asked.on("upgrade", (_answer, socket) => {
      socket.destroy();
      failed(new Error("The app switched protocols unasked."));
    });
    response.on("close", () => {
      if (answered?.complete && asked.writableEnded) return void answered.resume();
      asked.destroy();
      // The rest of an upload that the app answered early.
      request.unpipe(asked).resume();
    });
    if (hasBody) request.pipe(asked);
    else asked.end();
  }

  upgrade(visit: Visit, request: IncomingMessage, socket: Duplex, head: Buffer, failed: Failed): void {
    const switching = ({ headers }: IncomingMessage) => ["Connection", "Upgrade", "Upgrade", headers.upgrade ?? ""];
    const headers = without(requestHeaders(request, visit), "content-length", "transfer-encoding");
    const asked = this.ask(visit, request, [...headers, ...switching(request)]);
    const begin = (answer: IncomingMessage, more: string[]) => {
      const lines = [...answerHeaders(answer, visit), ...more].map((text, at) => text + (at % 2 ? "\r\n" : ": "));
      socket.write(`HTTP/1.1 ${answer.statusCode} ${reasonOf(answer)}\r\n${lines.join("")}\r\n`, "latin1");
      asked.off("error", failed).on("error", () => socket.destroy());
    };
    socket.on("close", () => asked.destroy());
    asked.on("error", failed);
    asked.on("response", (answer) => {
      begin(answer, ["Connection", "close"]);
      pipeline(answer, socket, () => socket.destroy());
    });
    asked.on("upgrade", (answer, app: Socket, early) => {
      begin(answer, switching(answer));
      socket.write(early);
      app.setTimeout(0).write(head);
      pipeline(socket, app, (error) => error && socket.destroy());
      pipeline(app, socket, () => socket.destroy());
    });
    asked.end();
  }

  private ask({ link }: Visit, { method, url: path }: IncomingMessage, list: string[]): ClientRequest {
    const headers = list as unknown as OutgoingHttpHeaders;
    return send({ agent: this.agent, host: link.workspace_id, port: link.port, method, path, headers });
  }
}

/** Node's client accepts status lines that its server refuses to send. */
const reasonOf = ({ statusMessage = "" }: IncomingMessage) => statusMessage.replace(/[^ -~]/g, "");

function relay(visit: Visit, answer: IncomingMessage, response: ServerResponse, isWorker: boolean): void {
  const { statusCode = 0, headers: said } = answer;
  const status = statusCode < 200 ? 502 : statusCode;
  const headers = answerHeaders(answer, visit);
  if (isWorker && status === 200 && !said["content-encoding"]) {
    response.writeHead(status, without(headers, "content-length")).write(workerPreamble);
  } else {
    response.writeHead(status, reasonOf(answer), headers);
    // Node sends headers with the first of the body, which in an event stream may be long in coming.
    if (!said["content-length"])
      setImmediate(() => answer.readableDidRead || response.writableEnded || response.flushHeaders());
  }
  // By hand, since `pipe` sets up and takes down a dozen listeners for each answer.
  answer.on("data", (chunk) => {
    if (response.write(chunk) || response.destroyed || answer.isPaused()) return;
    answer.pause();
    response.once("drain", () => answer.resume());
  });
  answer.on("end", () => response.end());
  answer.on("error", () => response.destroy());
}
