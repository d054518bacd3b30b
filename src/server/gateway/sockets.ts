import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import type { Principal } from "../../core/accounts/principal.js";
import { Feed } from "../../mcp/feed.js";
import { isSameOrigin } from "../addresses.js";
import { bearerOf } from "../api/api.js";
import { checkHost } from "../guard.js";
import { refuseUpgrade, reported } from "../refusals.js";
import type { Services } from "../services.js";
import { follow } from "./events.js";
import type { Listener } from "./listener.js";
import { closeCodes, type SocketCall, sent } from "./socket.js";
import { serveTerminal } from "./terminal.js";

const protocol = "revka.v1";
const bearerProtocol = "bearer.";

/** `/ws/*`. Whatever can be refused is, with a status, before the upgrade. */
export class Sockets {
  private readonly server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: limits.bodyBytes,
    // A browser gives up unless one of the protocols that it offered is chosen.
    handleProtocols: (offered) =>
      offered.has(protocol) ? protocol : ([...offered].find((name) => name.startsWith(bearerProtocol)) ?? false),
  });

  constructor(
    private readonly services: Services,
    private readonly listener: Listener,
  ) {}

  async upgrade(request: IncomingMessage, connection: Duplex, head: Buffer): Promise<void> {
    try {
      const { pathname, searchParams: query } = new URL(`http://host${request.url}`);
      const serve = { "/ws/mcp/events": this.serveEvents, "/ws/terminal": serveTerminal }[pathname];
      if (!serve) throw refusal("route_not_found", { detail: "This route takes no Upgrade header." });
      const principal = await this.admit(request, query);
      const need = (name: string) => {
        const value = query.get(name);
        if (value) return value;
        throw refusal("invalid_request", { detail: `The parameter ${name} is missing.`, remedy: "Add it to the URL." });
      };
      await serve({ ...this.services, principal, query, need, accept: () => this.accept(request, connection, head) });
    } catch (error) {
      refuseUpgrade(connection, reported(error, this.services.log));
    }
  }

  private admit({ headers }: IncomingMessage, query: URLSearchParams): Promise<Principal> {
    const { addresses, settings, core } = this.services;
    checkHost(addresses, headers.host);
    if (!isSameOrigin(headers.origin, headers.host) && !settings.mcpOrigins.includes(headers.origin ?? "")) {
      throw refusal("origin_not_allowed");
    }
    const offered = headers["sec-websocket-protocol"]?.split(/\s*,\s*/).find((name) => name.startsWith(bearerProtocol));
    const bearer = bearerOf(headers.authorization) ?? offered?.slice(bearerProtocol.length) ?? query.get("token");
    return core.credentials.authenticate(bearer ?? undefined);
  }

  private accept(request: IncomingMessage, connection: Duplex, head: Buffer): WebSocket | undefined {
    let accepted: WebSocket | undefined;
    // With no `verifyClient`, ws calls back at once, or never.
    this.server.handleUpgrade(request, connection, head, (socket) => {
      // Pings keep proxies from closing a quiet socket, and make the kernel notice a peer that has vanished.
      const timer = setInterval(() => socket.bufferedAmount === 0 && socket.ping(), this.services.settings.keepAliveMs);
      accepted = socket.on("error", () => {}).on("close", () => clearInterval(timer));
    });
    return accepted;
  }

  private readonly serveEvents = async ({ core, principal, need, accept }: SocketCall): Promise<void> => {
    const [id, token] = [need("session_id"), need("mcp_token")];
    if (!this.listener.isBound) {
      const socket = accept();
      socket?.send(JSON.stringify({ error: "daemon-unreachable", detail: "mcp server not bound" }));
      return socket?.close(closeCodes.failed);
    }
    const session = await core.sessions.byToken(token, id);
    await core.sessions.owned(principal, id);
    const socket = accept();
    if (!socket) return;
    const feed = new Feed<string>();
    const stop = follow(core, session, principal, { onEvent: (json) => feed.push(json), onEnd: () => feed.end() });
    socket.on("close", () => {
      stop();
      feed.end();
    });
    for await (const json of feed) await sent(socket, json);
    socket.close(closeCodes.done, "the session or its credential has ended");
  };
}
