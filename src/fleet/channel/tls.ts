import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type Server } from "node:https";
import { join } from "node:path";
import { type ClientOptions, WebSocket, WebSocketServer } from "ws";

type Side = "api" | "node";

/**
 * Each side has a self-signed certificate, and trusts only the other's. So whoever takes a node's key can command no
 * other node.
 */
export function credentialsOf(keysDir: string, side: Side) {
  const read = (name: string) => {
    try {
      return readFileSync(join(keysDir, name));
    } catch (cause) {
      const remedy = "Mount the fleet's keys there, or set COPPICE_FLEET_KEYS_DIR.";
      throw new Error(`Cannot read ${join(keysDir, name)} (${(cause as Error).message}). ${remedy}`, { cause });
    }
  };
  const ca = read(side === "api" ? "node.crt" : "api.crt");
  return { cert: read(`${side}.crt`), key: read(`${side}.key`), ca, minVersion: "TLSv1.3" as const };
}

export type Credentials = ReturnType<typeof credentialsOf>;

/** More than the longest log, which is the most that one call carries. */
const maxPayload = 2 ** 30;

export async function listen(
  at: { host: string; port: number },
  own: Credentials,
  accept: (socket: WebSocket) => void,
): Promise<Server> {
  const server = createServer({ ...own, requestCert: true, rejectUnauthorized: true });
  await once(server.listen(at), "listening");
  new WebSocketServer({ server, maxPayload }).on("connection", accept);
  return server;
}

/** `address` is `HOST:PORT`. */
export async function dial(address: string, own: Credentials, handshakeTimeout: number): Promise<WebSocket> {
  const options = { ...own, servername: "coppice-node", handshakeTimeout, maxPayload };
  const socket = new WebSocket(`wss://${address}`, options as ClientOptions);
  await once(socket, "open");
  return socket;
}
