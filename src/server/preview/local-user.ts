import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { Services } from "../services.js";
import type { Site } from "./site.js";

const known = new WeakMap<Socket, string>();

/**
 * The user of this machine who sends a request over plain HTTP, or "". A browser gives a link's cookie to every port of
 * the link's name, where another user may listen, so a pass is good only from the user who was given it. Over TLS that
 * other server would need the links' certificate.
 */
export function localUserOf({ peerUidOf }: Services, { secure }: Site, { socket }: IncomingMessage): string {
  if (secure || !peerUidOf) return "";
  const user = known.get(socket) ?? String(peerUidOf(socket) ?? "");
  known.set(socket, user);
  return user;
}
