import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { Server as TlsServer } from "node:tls";
import type { Logger } from "pino";
import { defaults } from "../../contract/limits.js";
import { isLoopback } from "../../contract/settings.js";
import { Addresses, urlName } from "../addresses.js";
import type { Settings } from "../settings/settings.js";
import { followRenewals, readCertificate } from "./certificate.js";
import { httpOptions, plainDoor } from "./plain-door.js";

export type Doors = Awaited<ReturnType<typeof openDoors>>;

interface DoorOptions {
  /** Take any port when the default one is in use. */
  fallbackPort?: boolean | undefined;
  /** Is given each connection, after any handshake and before a byte is parsed. Only those that it has `enter` are. */
  divert?: (socket: Socket, isSecure: boolean) => void;
}

/**
 * Listens where the settings say. Clients on this machine always get plain HTTP on loopback, on a second port if need
 * be, so that they need neither the public name nor trust in its certificate. Requests wait until `admit` is called.
 */
export async function openDoors(settings: Settings, log: Logger, { fallbackPort = false, divert }: DoorOptions = {}) {
  const { host, port: wanted, localPort, arrivalMs } = settings.listening;
  const servers: Server[] = [];
  const early: (() => void)[] = [];
  const entries = new Map<boolean, (socket: Socket) => void>();
  const open = (server: Server, ...where: [host: string, port: number, orAny: boolean, setting: string]) => {
    servers.push(server);
    if (divert) {
      const isSecure = server instanceof TlsServer;
      const event = isSecure ? "secureConnection" : "connection";
      const parsers = server.listeners(event);
      entries.set(isSecure, (socket) => {
        for (const parse of parsers) parse.call(server, socket);
      });
      server.removeAllListeners(event).on(event, (socket) => divert(socket, isSecure));
    }
    for (const event of ["request", "upgrade"])
      server.on(event, (...args) => early.push(() => server.emit(event, ...args)));
    return listen(server, ...where);
  };

  let certificate = readCertificate(settings);
  let main = plainDoor(settings);
  if (certificate) {
    const { createServer } = await import("node:https");
    const secure = createServer({ ...httpOptions(arrivalMs), handshakeTimeout: arrivalMs, ...certificate });
    followRenewals(settings, certificate, log, (next) => {
      secure.setSecureContext(next);
      certificate = next;
    });
    main = secure;
  }
  // A public URL leads to one port, so no other will do.
  const orAny = fallbackPort && wanted === undefined && !settings.reach.publicUrl;
  const port = await open(main, host, wanted ?? defaults.port, orAny, "--port (0 picks a free one) or --host");

  let addresses = new Addresses(host, port, settings.reach);
  let localUrl = addresses.url;
  if (certificate || !isLoopback(new URL(localUrl).hostname)) {
    // The same one at each start, where possible: browsers' sessions and tunnels go by it.
    const usual = certificate ? defaults.port + Number(port === defaults.port) : port;
    const chosen = localPort ?? (wanted === 0 ? 0 : usual);
    const local = await open(plainDoor(settings), defaults.host, chosen, localPort === undefined, "local_port");
    localUrl = `http://${defaults.host}:${local}`;
    if (certificate) addresses = new Addresses(defaults.host, local, settings.reach);
  }

  return {
    addresses,
    localUrl,
    certificate: () => certificate,
    /** There is always a plain door, and all doors of a kind are alike. */
    enter: (socket: Socket, isSecure: boolean) => (entries.get(isSecure) ?? entries.get(false))?.(socket),
    /** Asks each client that is answered from now on to come back on a new connection. */
    endKeepAlive() {
      for (const server of servers)
        server.prependListener("request", (_, response) => Object.assign(response, { shouldKeepAlive: false }));
    },
    closeIdle() {
      for (const server of servers) server.closeIdleConnections();
    },
    admit(mount: (server: Server) => void) {
      for (const server of servers) mount(server.removeAllListeners("request").removeAllListeners("upgrade"));
      for (const replay of early.splice(0)) replay();
    },
    close() {
      for (const server of servers) server.close();
    },
  };
}

async function listen(server: Server, host: string, port: number, orAny: boolean, setting: string): Promise<number> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    const { code = "", message } = error as NodeJS.ErrnoException;
    if (code === "EADDRINUSE" && orAny) return listen(server, host, 0, false, setting);
    const causes: Record<string, string> = {
      EADDRINUSE: "another program has that port",
      EACCES: "only a server that root runs can have so low a port",
    };
    throw new Error(
      `Cannot listen on ${urlName(host)}:${port}: ${causes[code] ?? message}. Choose another ${setting}.`,
    );
  }
}
