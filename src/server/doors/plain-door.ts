import { createServer, type Server } from "node:http";
import type { BlockList, Socket } from "node:net";
import { refusal } from "../../contract/errors.js";
import { isLoopback } from "../../contract/settings.js";
import { isListed, unmapped, urlName } from "../addresses.js";
import { refuseUpgrade } from "../refusals.js";
import type { Settings } from "../settings/settings.js";

/** An upload may take any time, so there is no `requestTimeout`. With none, Node's default for headers is none too. */
export function httpOptions(arrivalMs: number) {
  return {
    requestTimeout: 0,
    headersTimeout: arrivalMs,
    connectionsCheckingInterval: arrivalMs / 4,
    keepAliveTimeout: 65_000,
    maxHeaderSize: 65_536,
  };
}

/** Naming a proxy opens plain HTTP to that proxy, and not to the rest of its network. */
export function maySpeakPlainly(peer: string, proxies: BlockList | undefined): boolean {
  const address = unmapped(peer);
  return isLoopback(urlName(address)) || isListed(proxies, address);
}

/** A server for plain HTTP. A peer that may not speak it is refused before any of its bytes are parsed. */
export function plainDoor({ listening, reach }: Pick<Settings, "listening" | "reach">): Server {
  const server = createServer(httpOptions(listening.arrivalMs));
  if (listening.allowsPlainHttp) return server;
  const parsers = server.listeners("connection");
  return server.removeAllListeners("connection").on("connection", (socket: Socket) => {
    if (maySpeakPlainly(socket.remoteAddress ?? "", reach.trustedProxies)) {
      for (const parse of parsers) parse.call(server, socket);
    } else {
      refuseUpgrade(socket.on("error", () => {}).resume(), refusal("https_required"));
    }
  });
}
