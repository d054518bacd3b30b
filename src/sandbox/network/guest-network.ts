import type { Server, Socket } from "node:net";
import type { HostNetwork } from "../egress/host-network.js";
import type { EgressProxy } from "../egress/proxy.js";
import { proxyAddress } from "../image/environment.js";
import type { Container } from "../linux/container.js";
import { errorCode } from "../linux/libc.js";
import type { Ports } from "../machine.js";
import type { GuestSockets } from "./guest-sockets.js";

const nobodyThere = /^(ECONNREFUSED|ECONNRESET|EADDRNOTAVAIL|EAFNOSUPPORT|ENETUNREACH|ENOENT|ESRCH|ABORT_ERR)$/;

/** A guest has only loopback. These are the two ways across: the server listens in there, or dials in there. */
export class GuestNetwork implements Ports {
  private readonly guests = new Map<string, { container: Container; listeners: Server[] }>();

  constructor(
    private readonly sockets: GuestSockets,
    private readonly proxy: EgressProxy,
    private readonly forwards: HostNetwork["loopbackPorts"],
  ) {}

  async connect(guest: string, container: Container): Promise<void> {
    const listeners: Server[] = [];
    this.guests.set(guest, { container, listeners });
    const listen = async (host: string, port: number, accept: (socket: Socket) => void) => {
      try {
        listeners.push(await this.sockets.listen(container, host, port, accept));
      } catch (error) {
        // A guest that took the port while no server ran, or has just died, does without.
        if (!/^(EADDRINUSE|ENOENT|ESRCH)$/.test(errorCode(error) ?? "")) throw error;
      }
    };
    await Promise.all([
      listen(proxyAddress.host, proxyAddress.port, (socket) => this.proxy.accept(guest, socket)),
      ...this.forwards.map((to) => listen("127.0.0.1", to.port, (socket) => this.proxy.forward(guest, socket, to))),
    ]);
  }

  disconnect(guest: string): void {
    for (const listener of this.guests.get(guest)?.listeners ?? []) listener.close();
    this.guests.delete(guest);
    this.proxy.release(guest);
  }

  isReserved(port: number): boolean {
    return port === proxyAddress.port || this.forwards.some((forward) => forward.port === port);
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
