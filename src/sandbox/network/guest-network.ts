import type { Socket } from "node:net";
import { refusal } from "../../contract/errors.js";
import type { HostNetwork } from "../egress/host-network.js";
import type { EgressProxy } from "../egress/proxy.js";
import { reset } from "../egress/splice.js";
import { nameServer, proxyAddress } from "../image/environment.js";
import type { Container } from "../linux/container.js";
import { errorCode } from "../linux/libc.js";
import type { Ports } from "../machine.js";
import type { GuestSockets } from "./guest-sockets.js";
import { NameServer } from "./name-server.js";
import { isStandIn, StandIns } from "./stand-ins.js";

const nobodyThere = /^(ECONNREFUSED|ECONNRESET|EADDRNOTAVAIL|EAFNOSUPPORT|ENETUNREACH|ENOENT|ESRCH|ABORT_ERR)$/;

/** An address that `no_proxy` names, and a port above the ephemeral ones. */
const door = { host: "127.0.0.1", port: 61_129 };
const doorConnections = 128;

interface Connected {
  container: Container;
  listeners: { close(): void }[];
  door?: Promise<void> | undefined;
}

/** A guest has only loopback. These are the two ways across: the server listens in there, or dials in there. */
export class GuestNetwork implements Ports {
  readonly door = `${door.host}:${door.port}`;
  private readonly guests = new Map<string, Connected>();

  constructor(
    private readonly sockets: GuestSockets,
    private readonly proxy: EgressProxy,
    private readonly forwards: HostNetwork["loopbackPorts"],
  ) {}

  /** `namesFile` keeps the guest's stand-in addresses for the next server. It must last as long as the guest runs. */
  async connect(guest: string, container: Container, namesFile: string): Promise<void> {
    const { sockets, proxy } = this;
    const standIns = new StandIns(namesFile);
    const names = new NameServer(standIns, (name) => proxy.lookUp(guest, name));
    const listeners: { close(): void }[] = [names];
    this.guests.set(guest, { container, listeners });
    const keep = async (opening: Promise<{ close(): void }>) => {
      try {
        listeners.push(await opening);
      } catch (error) {
        // A guest that took the port while no server ran, or has just died, does without.
        if (!/^(EADDRINUSE|ENOENT|ESRCH)$/.test(errorCode(error) ?? "")) throw error;
      }
    };
    // A diverted connection keeps the address that it was made to.
    const sort = (socket: Socket) => {
      const { localAddress: address, localPort: port } = socket.on("error", () => {});
      if (!address || !port) return reset(socket);
      if (address === nameServer.host && port === nameServer.port) return names.accept(socket);
      if (address === proxyAddress.host) return proxy.accept(guest, socket);
      const host = isStandIn(address) ? standIns.nameAt(address) : address;
      return host ? proxy.forward(guest, socket, { host, port }) : reset(socket);
    };
    await Promise.all([
      keep(sockets.listen(container, proxyAddress.host, proxyAddress.port, sort)),
      keep(sockets.answerUdp(container, proxyAddress, (query) => names.reply(query))),
      ...[...this.forwards, ...proxy.loopbackPortsOf(guest)].map((to) =>
        keep(sockets.listen(container, "127.0.0.1", to.port, (socket) => proxy.forward(guest, socket, to))),
      ),
      // Where the kernel lacks a part of nftables, the guest has the proxy alone. `doctor` tells by its missing route.
      sockets.divert(container).catch(() => {}),
    ]);
  }

  disconnect(guest: string): void {
    for (const listener of this.guests.get(guest)?.listeners ?? []) listener.close();
    this.guests.delete(guest);
    this.proxy.release(guest);
  }

  isReserved(port: number): boolean {
    return port === proxyAddress.port || port === door.port || this.forwards.some((forward) => forward.port === port);
  }

  async openDoor(guest: string, accept: (socket: Socket) => void): Promise<void> {
    const connected = this.guests.get(guest);
    if (!connected) throw refusal("workspace_unavailable");
    const listen = async () => {
      const open = new Set<Socket>();
      const server = await this.sockets.listen(connected.container, door.host, door.port, (socket) => {
        open.add(socket.on("error", () => {}).on("close", () => open.delete(socket)));
        accept(socket);
      });
      server.maxConnections = doorConnections;
      const close = () => {
        server.close();
        for (const socket of open) socket.destroy();
      };
      if (this.guests.has(guest)) connected.listeners.push({ close });
      else close();
    };
    connected.door ??= listen().catch((error) => {
      connected.door = undefined;
      if (errorCode(error) !== "EADDRINUSE") throw error;
      const detail = `A program in the workspace listens on port ${door.port}, where agents find MCP.`;
      throw refusal("invalid_port", { detail, remedy: "Have it listen on another port." });
    });
    await connected.door;
  }

  async dial(guest: string, port: number): Promise<Socket | undefined> {
    const container = this.guests.get(guest)?.container;
    if (!container || this.isReserved(port)) return undefined;
    // Servers that listen on "localhost" get one family or the other.
    for (const family of [4, 6] as const) {
      try {
        return await this.sockets.connect(container, family, port);
      } catch (error) {
        if (!nobodyThere.test(errorCode(error) ?? "")) throw error;
      }
    }
    return undefined;
  }
}
