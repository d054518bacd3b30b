import { type IncomingMessage, request as send } from "node:http";
import type { Socket } from "node:net";
import { finished } from "node:stream/promises";
import type { GuestConnection } from "./connections.js";
import { authority, type Destination, parseAuthority } from "./destination.js";
import type { Dialler } from "./dialler.js";
import { endToEnd, MAX_HEADER_BYTES, onwardHeaders, responseHead, targetOf } from "./messages.js";
import { Refusal, upstreamRefusal } from "./refusal.js";
import { type Routes, schemeOf } from "./routes.js";
import { reset, splice } from "./splice.js";

/** The three ways in which a guest's connection becomes a plain stream of bytes to somewhere else. */
export class Tunnels {
  constructor(
    private readonly routes: Routes,
    private readonly dialler: Dialler,
  ) {}

  async connect(connection: GuestConnection, request: IncomingMessage, head: Buffer): Promise<void> {
    const to = parseAuthority(request.url ?? "");
    if (!to) throw new Refusal(400, "CONNECT takes HOST:PORT, with a port from 1 to 65535.");
    const onward = await this.open(connection, to, schemeOf(to));
    connection.socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
    if (head.length > 0) onward.write(head);
    splice(connection.socket, onward);
  }

  async forward(connection: GuestConnection, to: Destination): Promise<void> {
    splice(connection.socket, await this.open(connection, to, schemeOf(to)));
  }

  /** Goes through an upstream by CONNECT, as browsers do: few proxies pass an upgrade on. */
  async upgrade(connection: GuestConnection, request: IncomingMessage, head: Buffer): Promise<void> {
    const guest = connection.socket;
    const target = targetOf(request);
    const onward = await this.open(connection, target.to, "http");
    const hangUp = () => onward.destroy();
    const passOnEnd = () => onward.end();
    guest.once("close", hangUp).once("end", passOnEnd);
    const [answer, early] = await new Promise<[IncomingMessage, Buffer?]>((resolve, reject) => {
      const headers = [...onwardHeaders(request, target), ...upgradeHeaders(request)];
      const options = { method: request.method, path: target.path, headers, maxHeaderSize: MAX_HEADER_BYTES };
      send({ ...options, createConnection: () => onward })
        .on("upgrade", (response, _socket, bytes) => resolve([response, bytes]))
        .on("response", (response) => resolve([response]))
        .on("error", reject)
        .end();
    });

    if (early) {
      guest.off("close", hangUp).off("end", passOnEnd);
      guest.write(Buffer.concat([responseHead(answer, [...endToEnd(answer), ...upgradeHeaders(answer)]), early]));
      if (head.length > 0) onward.write(head);
      return splice(guest, onward);
    }
    if (answer.statusCode === 407) throw upstreamRefusal(407, authority(target.to));
    guest.write(responseHead(answer, [...endToEnd(answer), "Connection", "close"]));
    answer.pipe(guest, { end: false });
    await finished(answer).then(
      () => guest.destroySoon(),
      () => reset(guest),
    );
  }

  private async open(connection: GuestConnection, to: Destination, scheme: "http" | "https"): Promise<Socket> {
    return this.dialler.toDestination(connection, await this.routes.routeTo(connection, to, scheme));
  }
}

function upgradeHeaders({ headers }: IncomingMessage): string[] {
  return ["Connection", "Upgrade", "Upgrade", headers.upgrade ?? ""];
}
