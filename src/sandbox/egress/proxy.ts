import { lookup } from "node:dns/promises";
import { createServer, type IncomingMessage, type Server } from "node:http";
import { connect, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Authority } from "../broker/authority.js";
import { Broker } from "../broker/broker.js";
import type { Site } from "../broker/site.js";
import type { Egress, GuestPolicy, Traffic } from "../policy.js";
import { isLoopbackHost, machineAddresses } from "./addresses.js";
import { Connections, type GuestConnection } from "./connections.js";
import { authority, type Destination, parseAuthority } from "./destination.js";
import { type Dial, Dialler } from "./dialler.js";
import { firstWords, isHttpRequest } from "./first-words.js";
import type { HostNetwork } from "./host-network.js";
import { Lookups, type Resolve } from "./lookups.js";
import { GuestRequest, MAX_HEADER_BYTES } from "./messages.js";
import { Meter } from "./meter.js";
import { Policies } from "./policies.js";
import { asRefusal, Denial, Refusal, refuseConnection } from "./refusal.js";
import { Relay } from "./relay.js";
import { Routes } from "./routes.js";
import { reset } from "./splice.js";
import { Tunnels } from "./tunnels.js";

const resolve: Resolve = async (name) => (await lookup(name, { all: true })).map(({ address }) => address);
// Keep-alive probes find a peer that has vanished, which no time-out could tell from a quiet one.
const dial: Dial = (host, port) =>
  connect({ host, port, allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 });

const DEFAULTS = {
  resolve,
  dial,
  ownAddresses: machineAddresses,
  connectMs: 30_000,
  /** How long a refused connection has to show that it speaks HTTP. */
  patienceMs: 500,
  rememberMs: 30_000,
  connectionsPerGuest: 512,
  connections: 8192,
  lookupsPerGuest: 256,
};

/** The way out of guests: an HTTP proxy that is handed its connections, and listens nowhere itself. */
export class EgressProxy implements Egress {
  readonly registries: string[];
  private readonly policies = new Policies();
  private readonly meter = new Meter();
  private readonly patienceMs: number;
  private readonly connections: Connections;
  private readonly routes: Routes;
  private readonly dialler: Dialler;
  private readonly broker: Broker;
  private readonly tunnels: Tunnels;
  private readonly parser: Server;
  private readonly relays = new WeakMap<Duplex, Relay>();

  constructor(network: HostNetwork, issuer: Authority, options: Partial<typeof DEFAULTS> = {}) {
    const settings = { ...DEFAULTS, ...options };
    const lookups = new Lookups(settings.resolve, settings);
    this.registries = [...new Set(network.registries.map(authority))];
    this.patienceMs = settings.patienceMs;
    this.connections = new Connections(settings);
    this.routes = new Routes(network, lookups, settings.ownAddresses, this.policies, this.meter);
    this.dialler = new Dialler(settings.dial, lookups, network.certificates, settings.connectMs, this.meter);
    this.broker = new Broker(issuer, this.dialler, this.policies, this.meter, this.serve.bind(this));
    this.tunnels = new Tunnels(this.routes, this.dialler, this.broker);

    this.parser = createServer({
      IncomingMessage: GuestRequest,
      maxHeaderSize: MAX_HEADER_BYTES,
      requireHostHeader: false,
      requestTimeout: 0,
      keepAliveTimeout: 0,
    });
    // Headers past a count would frame the body, yet be missing from the request. Their size is limit enough.
    this.parser.maxHeadersCount = 0;
    // Without this, Node drops the requests of a client that has finished sending.
    Object.assign(this.parser, { httpAllowHalfOpen: true });
    this.parser.on("request", (request, response) => this.relays.get(request.socket)?.enqueue(request, response));
    this.parser.on("connect", (request, socket, head) => this.takeOver("connect", request, socket, head));
    this.parser.on("upgrade", (request, socket, head) => this.takeOver("upgrade", request, socket, head));
  }

  setPolicy(guestId: string, policy: GuestPolicy): void {
    this.policies.set(guestId, policy);
    for (const connection of this.connections.of(guestId)) {
      const { to, isBlind } = connection;
      const denial = to && this.policies.denialOf(guestId, to);
      // The program connects again, and then meets the broker.
      const needsBroker = to && isBlind && this.policies.secretsFor(guestId, to).length > 0;
      if (!denial && !needsBroker) continue;
      connection.to = undefined;
      reset(connection.socket);
      connection.destroy();
      this.meter.refused(guestId, denial);
    }
  }

  open(report: (traffic: Traffic) => void): void {
    this.meter.open(report);
  }

  flush(): void {
    this.meter.flush();
  }

  /**
   * For a guest's look-up of a name. `refused`: its policy allows the name on no port, so no resolver was asked, and the
   * denial is reported. `unknown`: it does not resolve, and no upstream proxy would resolve it.
   */
  async lookUp(guestId: string, name: string): Promise<"known" | "unknown" | "refused"> {
    const host = parseAuthority(name, 443)?.host;
    return host ? this.routes.lookUp(guestId, host) : "unknown";
  }

  /** The ports of the host's loopback that this guest alone may reach. */
  loopbackPortsOf(guestId: string): Destination[] {
    return this.policies.innerOf(guestId).filter(({ host }) => isLoopbackHost(host));
  }

  /** Serves a guest's connection to its HTTP proxy. */
  accept(guestId: string, socket: Socket): void {
    const connection = this.admit(guestId, socket);
    if (connection) this.serve(connection);
    else refuseConnection(socket, new Refusal(503, "this workspace has too many connections open. Close some."));
  }

  /** Joins a guest's plain TCP connection to where it was meant for: one of `loopbackPorts`, or anywhere else. */
  forward(guestId: string, socket: Socket, to: Destination): void {
    const connection = this.admit(guestId, socket);
    if (connection) this.tunnels.forward(connection, to).catch((error) => this.turnAway(socket, error));
    else reset(socket);
  }

  /** Closes all the connections of a guest that has stopped. */
  release(guestId: string): void {
    this.policies.forget(guestId);
    for (const connection of this.connections.of(guestId)) connection.destroy();
  }

  private serve(connection: GuestConnection, site?: Site): void {
    const { socket } = connection;
    this.relays.set(socket, new Relay(connection, this.routes, this.dialler, this.broker, site));
    this.parser.emit("connection", socket);
    socket.resume();
  }

  private async turnAway(socket: Socket, error: unknown): Promise<void> {
    if (error instanceof Denial && isHttpRequest((await firstWords([socket], this.patienceMs)).bytes)) {
      refuseConnection(socket.resume(), error);
    } else reset(socket);
  }

  private admit(guestId: string, socket: Socket): GuestConnection | undefined {
    socket.on("error", () => {}).setNoDelay(true);
    return socket.destroyed ? undefined : this.connections.admit(guestId, socket);
  }

  private takeOver(way: "connect" | "upgrade", request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const relay = this.relays.get(socket);
    // A tunnel's bytes would mix with the answers that are still due.
    if (!relay?.idle || (relay.site && way === "connect")) {
      socket.destroy();
      return;
    }
    relay.hangUp();
    this.tunnels[way](relay.connection, request, head, relay.site).catch((error) =>
      refuseConnection(relay.connection.socket, asRefusal(error, "get an answer")),
    );
  }
}
