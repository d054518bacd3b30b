import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import type { Principal } from "../../core/accounts/principal.js";
import { isSameOrigin } from "../addresses.js";
import { bearerOf } from "../api/input.js";
import { checkHost } from "../guard.js";
import { refuseUpgrade, reported } from "../refusals.js";
import type { Services } from "../services.js";
import { serveEvents } from "./events-socket.js";
import { serveForward } from "./forward.js";
import type { Listener } from "./listener.js";
import { serveTerminal } from "./terminal.js";

const protocol = "revka.v1";
const bearerProtocol = "bearer.";

export const socketRoutes = new Map([
  ["/ws/mcp/events", serveEvents],
  ["/ws/terminal", serveTerminal],
  ["/ws/forward", serveForward],
]);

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
      const serve = socketRoutes.get(pathname);
      if (!serve) throw refusal("route_not_found", { detail: "This route takes no Upgrade header." });
      const principal = await this.admit(request, query);
      // Only watching is allowed during the emergency stop.
      if (serve !== serveEvents) this.services.core.stop.requireLifted();
      const need = (name: string) => {
        const value = query.get(name);
        if (value) return value;
        throw refusal("invalid_request", { detail: `The parameter ${name} is missing.`, remedy: "Add it to the URL." });
      };
      await serve({
        ...this.services,
        principal,
        address: this.services.addresses.clientOf(request),
        listening: this.listener.isBound,
        query,
        need,
        accept: () => this.accept(request, connection, head),
      });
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
}
