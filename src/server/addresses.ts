import type { IncomingMessage } from "node:http";
import { type BlockList, isIP, isIPv6 } from "node:net";
import { hostname as machineName } from "node:os";
import { isLoopback } from "../contract/settings.js";

const hostnameOf = (host: string) => host.toLowerCase().replace(/:\d+$/, "");
const portOf = (host: string) => /:(\d{1,5})$/.exec(host)?.[1];
/** A socket that takes both families spells an IPv4 peer as ::ffff:1.2.3.4. */
export const unmapped = (address: string) => address.replace(/^::ffff:(?=\d+\.)/i, "");

/** An address to listen on, as a URL spells it. */
export const urlName = (host: string) => (isIPv6(host) ? `[${host}]` : host.toLowerCase());

export const isListed = (list: BlockList | undefined, address: string) =>
  list?.check(address, isIPv6(address) ? "ipv6" : "ipv4") ?? false;

export interface Origins {
  /** The server's own. */
  url: string;
  linkOrigin(token: string): string;
  /** Whether `url` is https. So are the links, when they are under the preview domain. */
  secure: boolean;
}

/** How the server is reached, besides the address that it listens on. */
export interface Reach {
  allowedHosts: string[];
  /** An origin. */
  publicUrl?: string | undefined;
  previewDomain?: string | undefined;
  trustedProxies?: BlockList | undefined;
}

/** The names under which the server and its links are reached. */
export class Addresses {
  /** Where clients on this machine call. */
  readonly url: string;
  /** Where everybody else does, if that is set. */
  readonly publicUrl: string | undefined;
  private readonly outside: { name: string; port: string; origins: Origins } | undefined;
  private readonly names: Set<string>;
  private readonly onNetwork: boolean;

  constructor(
    host: string,
    readonly port: number,
    private readonly reach: Reach,
  ) {
    const name = urlName(host);
    this.url = new URL(`http://${["0.0.0.0", "[::]"].includes(name) ? "127.0.0.1" : name}:${port}`).origin;
    this.publicUrl = reach.publicUrl;
    this.onNetwork = !isLoopback(name);
    this.names = new Set([
      ...reach.allowedHosts.map(hostnameOf),
      ...(this.onNetwork ? [name, machineName().toLowerCase()] : []),
    ]);
    if (!reach.publicUrl) return;
    const { origin, protocol, hostname, port: publicPort } = new URL(reach.publicUrl);
    const linkOrigin = reach.previewDomain
      ? (token: string) => `${protocol}//${token}.${reach.previewDomain}${publicPort && `:${publicPort}`}`
      : this.local(String(port)).linkOrigin;
    const origins = { url: origin, linkOrigin, secure: protocol === "https:" };
    this.outside = { name: hostname, port: publicPort, origins };
    this.names.add(hostname);
  }

  /**
   * The origins on the way by which a client came, going by its `Host`: use them for redirects and cookies. A browser
   * that came over loopback has its session there, and through a tunnel its port is not the one that we listen on.
   */
  seenFrom(host = ""): Origins {
    const { outside } = this;
    const [name, port] = [hostnameOf(host), portOf(host)];
    const isLocal = isLoopback(name) || name.endsWith(".localhost");
    if (outside) {
      const hasPublicName = name === outside.name || this.under(this.reach.previewDomain, name) !== undefined;
      if (!isLocal || (hasPublicName && (port ?? "") === outside.port)) return outside.origins;
    }
    // Whoever came over loopback stays there: the outer address may take plain HTTP only from a proxy.
    const site = isLocal && this.onNetwork ? "http://127.0.0.1" : undefined;
    return this.local((isLocal && port) || String(this.port), site);
  }

  /** The origins for URLs that are handed to people. Where links have public names, those, whichever way a client came. */
  handedTo(host = ""): Origins {
    return this.outside && this.reach.previewDomain ? this.outside.origins : this.seenFrom(host);
  }

  /** The address of whoever made the request: the last one on its way that is not a trusted proxy's. */
  clientOf({ socket, headers }: IncomingMessage): string {
    let client = unmapped(socket.remoteAddress ?? "");
    const { trustedProxies } = this.reach;
    const forwarded = trustedProxies && headers["x-forwarded-for"];
    if (!forwarded) return client;
    // Each proxy appends its peer. Whatever stands before the first stranger, that stranger wrote.
    for (const hop of String(forwarded).split(",").reverse()) {
      const address = unmapped(hop.trim().replace(/^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/, "$1$2"));
      if (!isIP(address) || !isListed(trustedProxies, client)) break;
      client = address;
    }
    return client;
  }

  /** The token of the link that a `Host` header names. */
  linkToken(host = ""): string | undefined {
    const name = hostnameOf(host);
    if (this.names.has(name)) return undefined;
    return this.under(this.reach.previewDomain, name) ?? this.under("localhost", name);
  }

  /** Any other name could be a stranger's that was pointed at this machine, to make a browser call it. */
  isOwnHost(host = ""): boolean {
    const name = hostnameOf(host);
    return isLoopback(name) || this.names.has(name) || (this.onNetwork && isIP(name.replace(/^\[|\]$/g, "")) !== 0);
  }

  private under(domain: string | undefined, name: string): string | undefined {
    const [, label, rest] = /^([a-z0-9]+)\.(.+)$/.exec(name) ?? [];
    return rest === domain ? label : undefined;
  }

  private local(port: string, site = this.url.replace(/:\d+$/, "")): Origins {
    const suffix = port === "80" ? "" : `:${port}`;
    return {
      url: site + suffix,
      linkOrigin: (token) => `http://${token}.localhost${suffix}`,
      secure: false,
    };
  }
}

/** Whether a request comes from no page, or from a page of the origin that it is sent to. */
export function isSameOrigin(origin: string | undefined, host = ""): boolean {
  return origin === undefined || origin.toLowerCase().replace(/^https?:\/\//, "") === host.toLowerCase();
}
