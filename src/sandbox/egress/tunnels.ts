import { type IncomingMessage, request as send } from "node:http";
import type { Socket } from "node:net";
import { finished } from "node:stream/promises";
import { unchanged } from "../broker/answers.js";
import type { Broker } from "../broker/broker.js";
import type { Site } from "../broker/site.js";
import type { GuestConnection } from "./connections.js";
import { authority, type Destination, parseAuthority } from "./destination.js";
import type { Dialler } from "./dialler.js";
import { MAX_HEADER_BYTES, onwardHeaders, responseHead, targetOf } from "./messages.js";
import { Refusal, upstreamRefusal } from "./refusal.js";
import { type Route, type Routes, schemeOf } from "./routes.js";
import { reset, splice } from "./splice.js";

/** The three ways in which a guest's connection becomes a plain stream of bytes to somewhere else. */
export class Tunnels {
  constructor(
    private readonly routes: Routes,
    private readonly dialler: Dialler,
    private readonly broker: Broker,
  ) {}

  async connect(connection: GuestConnection, request: IncomingMessage, head: Buffer): Promise<void> {
    const to = parseAuthority(request.url ?? "");
    if (!to) throw new Refusal(400, "CONNECT takes HOST:PORT, with a port from 1 to 65535.");
    // At once: a socket takes nothing back after its end.
    if (head.length > 0) connection.socket.unshift(head);
    const { route, onward } = await this.open(connection, to);
    connection.socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
    this.broker.join(connection, route, onward);
  }

  async forward(connection: GuestConnection, to: Destination): Promise<void> {
    const { route, onward } = await this.open(connection, to);
    this.broker.join(connection, route, onward);
  }

  /** Goes through an upstream by CONNECT, as browsers do: few proxies pass an upgrade on. */
  async upgrade(connection: GuestConnection, request: IncomingMessage, head: Buffer, site?: Site): Promise<void> {
    const guest = connection.socket;
    const target = site?.targetOf(request) ?? targetOf(request);
    const route = site?.route ?? (await this.routes.routeTo(connection, target.to, "http"));
    const brokerage = site?.brokerage ?? this.broker.brokerageFor(connection, target.to);
    const own = onwardHeaders(request, target);
    const headers = [
      ...(brokerage?.request(request, target.path, own) ?? own),
      ...upgradeHeaders(request.headers.upgrade),
    ];
    const onward = await (site?.open() ?? this.dialler.toDestination(connection, route));
    brokerage?.sending();
    const hangUp = () => onward.destroy();
    const passOnEnd = () => onward.end();
    guest.once("close", hangUp).once("end", passOnEnd);
    const [answer, early] = await new Promise<[IncomingMessage, Buffer?]>((resolve, reject) => {
      const options = { method: request.method, path: target.path, headers, maxHeaderSize: MAX_HEADER_BYTES };
      send({ ...options, createConnection: () => onward })
        .on("upgrade", (response, _socket, bytes) => resolve([response, bytes]))
        .on("response", (response) => resolve([response]))
        .on("error", reject)
        .end();
    });

    const passed = brokerage?.answer(answer, request.method) ?? unchanged(answer);
    const headWith = (more: string[]) =>
      responseHead(answer.statusCode, passed.statusMessage, [...passed.headers, ...more]);
    if (early) {
      const filter = brokerage?.upgraded(answer);
      guest.off("close", hangUp).off("end", passOnEnd);
      guest.write(headWith(upgradeHeaders(answer.headers.upgrade)));
      if (early.length > 0) (filter ?? guest).write(early);
      if (head.length > 0) onward.write(head);
      return splice(guest, onward, filter);
    }
    if (answer.statusCode === 407) throw upstreamRefusal(407, authority(target.to));
    guest.write(headWith(["Connection", "close"]));
    passed.body.pipe(guest, { end: false });
    await finished(passed.body).then(
      () => guest.destroySoon(),
      () => reset(guest),
    );
  }

  private async open(connection: GuestConnection, to: Destination): Promise<{ route: Route; onward: Socket }> {
    const route = await this.routes.routeTo(connection, to, schemeOf(to));
    return { route, onward: await this.dialler.toDestination(connection, route) };
  }
}

function upgradeHeaders(protocol = ""): string[] {
  return ["Connection", "Upgrade", "Upgrade", protocol];
}
