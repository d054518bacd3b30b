import { once } from "node:events";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import type { GuestConnection } from "../egress/connections.js";
import type { Destination } from "../egress/destination.js";
import type { Dialler } from "../egress/dialler.js";
import { firstWords, isHttpRequest, isTlsHandshake } from "../egress/first-words.js";
import type { Meter } from "../egress/meter.js";
import type { Policies } from "../egress/policies.js";
import type { Route } from "../egress/routes.js";
import { reset, splice } from "../egress/splice.js";
import type { Authority } from "./authority.js";
import { Brokerage, type BrokerParts } from "./brokerage.js";
import { Site } from "./site.js";

/** Stands between guests and the hosts of their secrets. */
export class Broker {
  private readonly parts: BrokerParts;

  constructor(
    private readonly authority: Authority,
    private readonly dialler: Dialler,
    policies: Policies,
    meter: Meter,
    /** Reads requests from the connection's socket, and sends them to the site. */
    private readonly serve: (connection: GuestConnection, site: Site) => void,
  ) {
    this.parts = { policies, meter, sent: { count: 0 } };
  }

  /** For a plain request to the proxy. Nothing, unless a secret names its destination. */
  brokerageFor(connection: GuestConnection, to: Destination): Brokerage | undefined {
    return this.claims(connection, to) ? new Brokerage(this.parts, connection, to, false) : undefined;
  }

  /** Joins a tunnel's two ends: blindly, unless a secret names its destination. */
  join(connection: GuestConnection, route: Route, onward: Socket): void {
    if (!this.claims(connection, route.to)) splice(connection.socket, onward);
    else {
      this.intercept(connection, route, onward).catch(() => {
        reset(connection.socket);
        connection.destroy();
      });
    }
  }

  private claims(connection: GuestConnection, to: Destination): boolean {
    connection.isBlind = this.parts.policies.secretsFor(connection.guestId, to).length === 0;
    return !connection.isBlind;
  }

  /** Whichever side speaks first shows the protocol, outside TLS and again inside it, so there is no time to wait out. */
  private async intercept(connection: GuestConnection, route: Route, plain: Socket): Promise<void> {
    const guestsWords = async (far: Socket | undefined) => {
      const { from, bytes } = await firstWords(far ? [connection.socket, far] : [connection.socket]);
      return from === connection.socket ? bytes : Buffer.alloc(0);
    };
    const secure = (socket: Socket) => this.dialler.secure(connection, socket, route.to);
    let onward: Socket | undefined = plain;
    let words = await guestsWords(plain);
    const isSecure = isTlsHandshake(words);
    if (isSecure) {
      // After a failure the first request dials again, and its answer tells the guest why.
      [onward] = await Promise.all([secure(plain).catch(() => undefined), this.endTls(connection, route.to)]);
      words = await guestsWords(onward);
    }

    const brokerage = new Brokerage(this.parts, connection, route.to, isSecure);
    if (isHttpRequest(words)) {
      const dial = () => this.dialler.toDestination(connection, route).then(isSecure ? secure : undefined);
      const site = new Site(route, brokerage, isSecure ? 443 : 80, dial, onward);
      connection.signal.throwIfAborted();
      connection.signal.addEventListener("abort", () => site.close());
      this.serve(connection, site);
    } else if (onward) splice(connection.socket, onward, brokerage.otherProtocol());
    else connection.destroy();
  }

  /** No protocol is agreed by ALPN, so clients speak HTTP/1.1. */
  private async endTls(connection: GuestConnection, { host }: Destination): Promise<void> {
    const secureContext = await this.authority.contextFor(host);
    connection.signal.throwIfAborted();
    const socket = connection.own(new TLSSocket(connection.socket, { isServer: true, secureContext }));
    // Outside a tls.Server, this event is the only sign of a bad record after the handshake.
    connection.socket = socket.on("_tlsError", () => socket.destroy());
    const leave = () => socket.destroy();
    await once(socket.once("end", leave), "secure", { signal: connection.signal });
    socket.off("end", leave);
  }
}
