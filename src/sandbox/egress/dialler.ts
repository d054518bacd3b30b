import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { isIP, type Socket } from "node:net";
import { checkServerIdentity, connect as connectTls, createSecureContext, type SecureContext } from "node:tls";
import { SocksClient } from "socks";
import type { GuestConnection } from "./connections.js";
import { authority, type Destination, spellingsOf } from "./destination.js";
import { firstToAnswer } from "./first-to-answer.js";
import type { Lookups } from "./lookups.js";
import type { Meter } from "./meter.js";
import { asRefusal, Refusal, upstreamRefusal } from "./refusal.js";
import type { Route } from "./routes.js";
import { authorizationFor, speaksHttp, type Upstream } from "./upstream.js";

/** Starts a TCP connection to an address, never a name. */
export type Dial = (address: string, port: number) => Socket;

/** Opens the connections that routes describe. */
export class Dialler {
  private trust?: SecureContext;

  constructor(
    private readonly dial: Dial,
    private readonly lookups: Lookups,
    private readonly certificates: string[],
    private readonly connectMs: number,
    private readonly meter: Meter,
  ) {}

  /** A stream of bytes to the destination itself. */
  toDestination(connection: GuestConnection, route: Route): Promise<Socket> {
    const { to, addresses, upstream } = route;
    const attempt = `connect to ${authority(to)}${upstream ? " through the server's upstream proxy" : ""}`;
    const opening = this.inTime(connection, attempt, async (signal) => {
      if (!upstream) return this.open(connection, addresses, to.port, signal);
      const socket = await this.openUpstream(connection, upstream, signal);
      signal.addEventListener("abort", () => socket.destroy(signal.reason));
      await (speaksHttp(upstream) ? askForTunnel : askSocks)(socket, route, upstream);
      return socket;
    });
    return this.metered(connection, to, opening);
  }

  /** A connection on which an HTTP upstream takes plain requests. Its bytes must never be a guest's own. */
  toUpstream(connection: GuestConnection, to: Destination, upstream: Upstream): Promise<Socket> {
    const attempt = "connect to the server's upstream proxy";
    const opening = this.inTime(connection, attempt, (signal) => this.openUpstream(connection, upstream, signal));
    return this.metered(connection, to, opening);
  }

  /** Starts TLS on a stream to the destination. Nothing can be sent before its certificate has passed. */
  secure(connection: GuestConnection, socket: Socket, to: Destination): Promise<Socket> {
    const attempt = `make a trusted TLS connection to ${authority(to)}`;
    return this.inTime(connection, attempt, (signal) =>
      this.startTls(connection, socket, spellingsOf(to.host), signal).catch((error) => {
        if (!/CERT|SIGNATURE|ISSUER/.test(error?.code)) throw error;
        throw new Refusal(
          502,
          `the certificate of ${authority(to)} is not trusted (${error.code}), so nothing was sent. ` +
            "If a private authority signed it, name that in the server's NODE_EXTRA_CA_CERTS and restart the server.",
        );
      }),
    );
  }

  private async metered(connection: GuestConnection, to: Destination, opening: Promise<Socket>): Promise<Socket> {
    const socket = await opening.catch((error) => {
      this.meter.unreachable(connection.guestId, to);
      throw error;
    });
    this.meter.watch(connection, to, socket);
    return socket;
  }

  /** The signal aborts on failure, on a time-out and when the guest leaves, but never once `open` has succeeded. */
  private async inTime(connection: GuestConnection, attempt: string, open: (signal: AbortSignal) => Promise<Socket>) {
    const opening = new AbortController();
    const abort = (code: string) => opening.abort(Object.assign(new Error(code), { code }));
    const leave = () => abort("ECONNABORTED");
    const timer = setTimeout(abort, this.connectMs, "ETIMEDOUT");
    connection.signal.addEventListener("abort", leave);
    if (connection.signal.aborted) leave();
    try {
      const aborted = once(opening.signal, "abort").then(() => Promise.reject(opening.signal.reason));
      return await Promise.race([open(opening.signal), aborted]);
    } catch (error) {
      leave();
      throw asRefusal(error, attempt);
    } finally {
      clearTimeout(timer);
      connection.signal.removeEventListener("abort", leave);
    }
  }

  private open(connection: GuestConnection, addresses: string[], port: number, signal: AbortSignal): Promise<Socket> {
    return firstToAnswer(addresses, (address) => connection.own(this.dial(address, port)), signal);
  }

  private async openUpstream(connection: GuestConnection, { host, port, protocol }: Upstream, signal: AbortSignal) {
    const addresses = await this.lookups.addressesOf(connection.guestId, host, signal);
    if (addresses.length === 0) throw new Refusal(502, "the name of the server's upstream proxy does not resolve.");
    const socket = await this.open(connection, addresses, port, signal);
    return protocol === "https" ? this.startTls(connection, socket, [host], signal) : socket;
  }

  /** The certificate must be for one of `hosts`. */
  private async startTls(connection: GuestConnection, socket: Socket, hosts: string[], signal: AbortSignal) {
    signal.addEventListener("abort", () => socket.destroy());
    this.trust ??= createSecureContext({ ca: this.certificates });
    const secure = connectTls({
      socket,
      servername: hosts.find((host) => !isIP(host)),
      secureContext: this.trust,
      // Whatever NODE_TLS_REJECT_UNAUTHORIZED says.
      rejectUnauthorized: true,
      checkServerIdentity(_name, certificate) {
        const errors = hosts.map((host) => checkServerIdentity(host, certificate));
        return errors.every(Boolean) ? errors[0] : undefined;
      },
    });
    connection.own(secure);
    await once(secure, "secureConnect");
    return secure;
  }
}

async function askForTunnel(socket: Socket, { to }: Route, upstream: Upstream): Promise<void> {
  const path = authority(to);
  const headers = ["Host", path, "Connection", "keep-alive", ...authorizationFor(upstream)];
  const asking = request({ method: "CONNECT", path, headers, createConnection: () => socket });
  const [response, , head] = (await once(asking.end(), "connect")) as [IncomingMessage, Socket, Buffer];
  const status = response.statusCode ?? 0;
  if (status < 200 || status > 299) throw upstreamRefusal(status, path);
  socket.unshift(head);
}

async function askSocks(socket: Socket, { to, addresses }: Route, upstream: Upstream): Promise<void> {
  const { host, port, protocol, credentials } = upstream;
  const type = protocol.startsWith("socks4") ? 4 : 5;
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    proxy: { host, port, type, userId: credentials?.user, password: credentials?.password },
    destination: { host: addresses.find((address) => isIP(address) === 4) ?? addresses[0] ?? to.host, port: to.port },
  });
}
