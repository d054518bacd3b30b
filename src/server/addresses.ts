import type { IncomingMessage } from "node:http";
import { isIP, isIPv6 } from "node:net";
import { hostname as machineName } from "node:os";
import { isLoopback } from "../contract/settings.js";

const hostnameOf = (host: string) => host.toLowerCase().replace(/:\d+$/, "");

export interface Origins {
  /** The server's own. */
  url: string;
  linkOrigin(token: string): string;
  /** Whether they are https. */
  secure: boolean;
}

/** The names under which the server and its links are reached. */
export class Addresses {
  readonly url: string;
  private readonly names: Set<string>;
  private readonly onNetwork: boolean;

  constructor(
    host: string,
    readonly port: number,
    allowedHosts: string[],
  ) {
    const name = isIPv6(host) ? `[${host}]` : host.toLowerCase();
    this.url = new URL(`http://${["0.0.0.0", "[::]"].includes(name) ? "127.0.0.1" : name}:${port}`).origin;
    this.onNetwork = !isLoopback(name);
    this.names = new Set([
      ...allowedHosts.map(hostnameOf),
      ...(this.onNetwork ? [name, machineName().toLowerCase()] : []),
    ]);
  }

  /** The origins to give to a client that sent this `Host`. Through a tunnel, its port is not the one we listen on. */
  seenFrom(host = ""): Origins {
    const local = isLoopback(hostnameOf(host)) || hostnameOf(host).endsWith(".localhost");
    const port = (local && /:(\d{1,5})$/.exec(host)?.[1]) || String(this.port);
    return {
      url: Object.assign(new URL(this.url), { port }).origin,
      linkOrigin: (token) => Object.assign(new URL(`http://${token}.localhost`), { port }).origin,
      secure: false,
    };
  }

  /** The address of whoever made the request. */
  clientOf(request: IncomingMessage): string {
    return request.socket.remoteAddress ?? "";
  }

  /** The token of the link that a `Host` header names. */
  linkToken(host = ""): string | undefined {
    return /^([a-z0-9]+)\.localhost$/.exec(hostnameOf(host))?.[1];
  }

  /** Any other name could be a stranger's that was pointed at this machine, to make a browser call it. */
  isOwnHost(host = ""): boolean {
    const name = hostnameOf(host);
    return isLoopback(name) || this.names.has(name) || (this.onNetwork && isIP(name.replace(/^\[|\]$/g, "")) !== 0);
  }
}

/** Whether a request comes from no page, or from a page of the origin that it is sent to. */
export function isSameOrigin(origin: string | undefined, host = ""): boolean {
  return origin === undefined || origin.toLowerCase().replace(/^https?:\/\//, "") === host.toLowerCase();
}
