import { once } from "node:events";
import type { Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { type ConnectionOptions, connect, createSecureContext, createServer, type TLSSocket } from "node:tls";
import type { Place } from "./lead-row.js";
import { apiName, type ReplicaSettings } from "./replica-settings.js";

/** How a client's connection came to a replica. Replicas of different releases exchange it, so it only gains fields. */
export interface Arrival {
  address: string;
  isSecure: boolean;
}

const greetingMs = 10_000;
const keepAliveMs = 10_000;

/**
 * Carries clients' connections between replicas, one TLS connection for each. The caller sends an `Arrival`, and a
 * replica that serves answers with one byte. Until then none of the client's bytes are sent, so another can be tried.
 */
export class Relay {
  private readonly trust;
  private readonly secureContext;

  constructor(identity: ReplicaSettings["identity"]) {
    this.trust = { ...identity, ca: identity.cert, minVersion: "TLSv1.3" } as const;
    this.secureContext = createSecureContext(this.trust);
  }

  /** `take` is given a socket that looks like the client's own, once `serves` has said yes. */
  async listen(
    { host, port }: Place,
    serves: () => Promise<boolean>,
    take: (socket: Socket, isSecure: boolean) => void,
  ) {
    const options = { requestCert: true, rejectUnauthorized: true, allowHalfOpen: true, handshakeTimeout: greetingMs };
    const server = createServer({ ...this.trust, ...options }, (socket) => {
      const close = () => void socket.destroy();
      const timer = setTimeout(close, greetingMs);
      socket.on("error", () => {}).once("end", close);
      socket.setNoDelay().setKeepAlive(true, keepAliveMs);
      socket.once("data", async (record: Buffer) => {
        clearTimeout(timer);
        const arrival = parse(record);
        if (!arrival || !(await serves()) || socket.destroyed) return close();
        Object.defineProperties(socket.off("end", close), {
          remoteAddress: { value: arrival.address },
          encrypted: { value: arrival.isSecure },
        });
        socket.write("\n");
        take(socket, arrival.isSecure);
      });
    });
    server.on("tlsClientError", (_, socket) => socket.destroy());
    try {
      await once(server.listen({ host, port, backlog: 4096 }), "listening");
    } catch (error) {
      throw new Error(
        `Cannot listen for the other replicas (${(error as Error).message}). ` +
          "Set COPPICE_FLEET_ADDRESS to this pod's own address, and COPPICE_FLEET_PORT to a free port.",
      );
    }
  }

  /** The connection is cut when `signal` aborts, even after it is made. */
  dial(place: Place, arrival: Arrival, withinMs: number, signal: AbortSignal): Promise<TLSSocket> {
    const options = { ...place, servername: apiName, secureContext: this.secureContext, allowHalfOpen: true };
    const socket = addAbortSignal(signal, connect(options as ConnectionOptions));
    const timer = setTimeout(() => socket.destroy(new Error("it does not answer")), withinMs);
    const refuse = () => socket.destroy(new Error("it does not serve"));
    return new Promise<TLSSocket>((resolve, reject) => {
      socket.on("error", reject).once("end", refuse);
      socket.once("secureConnect", () => {
        socket.setNoDelay().setKeepAlive(true, keepAliveMs).write(JSON.stringify(arrival));
      });
      socket.once("data", (first: Buffer) => {
        socket.off("end", refuse).pause().unshift(first.subarray(1));
        resolve(socket);
      });
    }).finally(() => clearTimeout(timer));
  }
}

/** One small write is one TLS record, which is read whole. */
function parse(record: Buffer): Arrival | undefined {
  try {
    const { address, isSecure } = JSON.parse(record.toString());
    return typeof address === "string" ? { address, isSecure: isSecure === true } : undefined;
  } catch {
    return undefined;
  }
}

/** Each side's end of writing reaches the other, and each can go on reading. */
export function join(client: Socket, lead: Socket, lingerMs: number): void {
  client.pipe(lead).pipe(client);
  client.once("close", () => (client.readableEnded && client.writableFinished ? lead.destroySoon() : lead.destroy()));
  lead.once("close", () => (lead.readableEnded ? client.resume().destroySoon() : client.destroy()));
  // From here on no timeout of the lead's can end a client that never closes.
  lead.once("end", () => client.setTimeout(lingerMs, () => client.destroy()));
}
