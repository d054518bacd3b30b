import type { WebSocket } from "ws";
import type { Principal } from "../../core/accounts/principal.js";
import type { Services } from "../services.js";

/** What a WebSocket route is given. */
export interface SocketCall extends Services {
  principal: Principal;
  /** The client's. */
  address: string;
  /** Whether the MCP listener is bound. */
  listening: boolean;
  query: URLSearchParams;
  /** A parameter of the query. @throws the refusal when it is missing. */
  need(name: string): string;
  /** Makes the upgrade. Nothing if the client has gone, or its handshake is faulty. */
  accept(): WebSocket | undefined;
}

export const closeCodes = { done: 1000, revoked: 1008, failed: 1011 };

/** Resolves once the frame has left this process, or never can. */
export function sent(socket: WebSocket, data: string | Buffer, binary = false): Promise<void> {
  return new Promise((resolve) => socket.send(data, { binary }, () => resolve()));
}
