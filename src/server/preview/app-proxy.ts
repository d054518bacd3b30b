import { Agent, type ClientRequestArgs, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { createProxyServer } from "httpxy";
import { headers } from "../../contract/headers.js";
import { looksLikeToken } from "../../core/accounts/tokens.js";
import type { PortDialler } from "../../core/links/dialler.js";
import type { LinkRow } from "../../core/links/rows.js";
import { isOurCookie } from "./cookies.js";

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

/** Passes a visitor's traffic to the app, and the app's back. Neither sees what is Coppice's. */
export class AppProxy {
  private readonly proxy = createProxyServer({ cookieDomainRewrite: "" });
  private readonly agent: Agent;

  constructor(ports: PortDialler) {
    this.agent = new GuestAgent(ports);
    this.proxy.on("proxyRes", (answer, request, response) => {
      tidyAnswer(answer, request.headers.host ?? "");
      // Node sends headers with the first of the body, which in an event stream may be long in coming.
      setImmediate(() => response.headersSent || response.destroyed || response.flushHeaders());
    });
  }

  request(link: LinkRow, request: IncomingMessage, response: ServerResponse): Promise<void> {
    return this.proxy.web(tidyRequest(request), response, this.target(link));
  }

  upgrade(link: LinkRow, request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    return this.proxy.ws(tidyRequest(request), socket as Socket, this.target(link), head);
  }

  private target({ workspace_id, port }: LinkRow) {
    return { target: { host: workspace_id, port }, agent: this.agent };
  }
}

function tidyRequest(request: IncomingMessage): IncomingMessage {
  const sent = request.headers;
  for (const name of Object.keys(sent)) {
    if (name === headers.token || /^(x-forwarded-|forwarded$|x-real-ip$)/.test(name)) delete sent[name];
  }
  for (const name of ["authorization", "referer"]) if (looksLikeToken(String(sent[name]))) delete sent[name];
  sent.cookie = sent.cookie
    ?.split(";")
    .filter((pair) => !isOurCookie(pair))
    .join(";")
    .trim();
  if (!sent.cookie) delete sent.cookie;
  Object.assign(sent, {
    "x-forwarded-for": request.socket.remoteAddress ?? "",
    "x-forwarded-host": sent.host,
    "x-forwarded-proto": "http",
  });
  return request;
}

function tidyAnswer(answer: IncomingMessage, linkHost: string): void {
  // Node's client accepts status lines that its server refuses to send.
  if ((answer.statusCode ?? 0) < 200) answer.statusCode = 502;
  answer.statusMessage = answer.statusMessage?.replace(/[^ -~]/g, "");
  const said = answer.headers;
  said["set-cookie"] = said["set-cookie"]?.filter((cookie) => !isOurCookie(cookie));
  // An app that redirects to itself by the address that it listens on means the link.
  const own = new RegExp(
    `^http://(localhost|127\\.0\\.0\\.1|0\\.0\\.0\\.0|\\[::1?\\]):${answer.socket.remotePort}(?=[/?#]|$)`,
  );
  said.location = said.location?.replace(own, () => `http://${linkHost}`);
}
