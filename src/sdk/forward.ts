import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { ConnectionError } from "./errors.js";
import { openSocket } from "./socket.js";
import type { Connection } from "./transport.js";
import { cut, tunnel } from "./tunnel.js";

export interface ForwardOptions {
  /** Default: the workspace's port. 0 picks a free one. */
  localPort?: number | undefined;
  /** Hears why a connection could not be made, as when nothing listens. The forward goes on. */
  onError?: ((error: Error) => void) | undefined;
}

/** A port of this machine that leads to a port of a workspace. */
export interface Forward {
  host: string;
  localPort: number;
  /** Stops listening, and cuts the connections. */
  close(): void;
  /** Resolves when it is over: to nothing after `close`, or else to the reason. */
  ended: Promise<Error | undefined>;
}

const host = "127.0.0.1";

export async function openForward(
  server: Connection,
  workspace: string,
  port: number,
  { localPort = port, onError }: ForwardOptions,
): Promise<Forward> {
  const standing = openSocket(server, "/ws/forward", { workspace, port, standby: 1 });
  const connections = new Set<Socket>();
  const listener = createServer({ allowHalfOpen: true, pauseOnConnect: true, noDelay: true }, (connection) => {
    connections.add(connection.on("close", () => connections.delete(connection)));
    const { socket, opened } = openSocket(server, "/ws/forward", { workspace, port });
    tunnel(socket, connection);
    opened.catch((error) => connection.destroyed || onError?.(error));
  });

  let closed = false;
  const close = () => {
    closed = true;
    listener.close();
    for (const connection of connections) cut(connection);
    standing.socket.terminate();
  };
  const ended = new Promise<Error | undefined>((resolve) => {
    standing.socket.on("close", (_code, reason) => {
      const why = String(reason) || "the connection to the server broke";
      resolve(closed ? undefined : new ConnectionError(`The forward has ended: ${why}.`));
      close();
    });
  });

  await standing.opened;
  try {
    await once(listener.listen({ host, port: localPort }), "listening");
  } catch (cause) {
    close();
    const { code, message } = cause as NodeJS.ErrnoException;
    const why = code === "EADDRINUSE" ? "another program has that port" : message;
    throw new Error(`Cannot listen on ${host}:${localPort}: ${why}. Choose another local port; 0 picks a free one.`, {
      cause,
    });
  }
  listener.on("error", (error) => onError?.(error));
  return { host, localPort: (listener.address() as AddressInfo).port, close, ended };
}
