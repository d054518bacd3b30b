import { isIP } from "node:net";
import { isInnerName, isLoopbackHost, isOnInnerNetwork, objectionTo } from "./addresses.js";
import type { GuestConnection } from "./connections.js";
import { authority, type Destination } from "./destination.js";
import type { HostNetwork } from "./host-network.js";
import type { Lookups } from "./lookups.js";
import type { Meter } from "./meter.js";
import type { Policies } from "./policies.js";
import { Denial, Refusal } from "./refusal.js";
import { bypasses, speaksHttp, type Upstream } from "./upstream.js";

/** Leave to go somewhere, and the way there. */
export interface Route {
  to: Destination;
  /** The only addresses that may be dialled for `to`. Empty when an upstream is to resolve the name. */
  addresses: string[];
  upstream?: Upstream;
}

/** Decides where a guest may go. Every request, tunnel and forward passes through `routeTo`. */
export class Routes {
  private readonly listed: Set<string>;

  constructor(
    private readonly network: HostNetwork,
    private readonly lookups: Lookups,
    private readonly ownAddresses: () => string[],
    private readonly policies: Policies,
    private readonly meter: Meter,
  ) {
    this.listed = new Set([...network.allowed, ...network.registries].map(authority));
  }

  async routeTo(connection: GuestConnection, to: Destination, scheme: "http" | "https"): Promise<Route> {
    await this.meter.opened;
    try {
      const denial = this.policies.denialOf(connection.guestId, to);
      if (denial) throw denial;
      connection.to = to;
      connection.isBlind = false;
      return await this.guardedRoute(connection, to, scheme);
    } catch (error) {
      connection.to = undefined;
      this.meter.refused(connection.guestId, error);
      throw error;
    }
  }

  async lookUp(guestId: string, host: string): Promise<"known" | "unknown" | "refused"> {
    await this.meter.opened;
    const denial = this.policies.denialOfName(guestId, host);
    this.meter.refused(guestId, denial);
    if (denial) return "refused";
    const listed = [...this.network.allowed, ...this.network.registries].filter((to) => to.host === host);
    const leftToUpstream = [...listed, ...(isInnerName(host) ? [] : [80, 443].map((port) => ({ host, port })))];
    if (leftToUpstream.some((to) => resolvesNames(this.upstreamFor(to, schemeOf(to))))) return "known";
    const found = await this.lookups.addressesOf(guestId, host, new AbortController().signal).catch(() => []);
    return found.length > 0 ? "known" : "unknown";
  }

  private async guardedRoute({ guestId, signal }: GuestConnection, to: Destination, scheme: "http" | "https") {
    const upstream = this.upstreamFor(to, scheme);
    const upstreamResolves = resolvesNames(upstream);
    const listed = this.listed.has(authority(to));
    if (listed && upstreamResolves) return { to, addresses: [], upstream };

    const found = await this.lookups.addressesOf(guestId, to.host, signal);
    if (found.length === 0) {
      if (!upstreamResolves) throw new Refusal(502, `${to.host} does not resolve on the server. Check the name.`);
      if (isInnerName(to.host)) throw forbidden(to, "is a name on an inner network");
      return { to, addresses: [], upstream };
    }
    const isInner = this.policies.innerOf(guestId).some((each) => authority(each) === authority(to));
    const addresses = listed || (isInner && found.every(isOnInnerNetwork)) ? found : this.judge(to, found);
    return { to, addresses: upstreamResolves ? [] : addresses, upstream };
  }

  private judge(to: Destination, addresses: string[]): string[] {
    const listed = addresses.filter((host) => this.listed.has(authority({ host, port: to.port })));
    if (listed.length > 0) return listed;
    const own = this.ownAddresses();
    const objection = addresses.map((address) => objectionTo(address, own)).find(Boolean);
    if (objection) throw forbidden(to, `${isIP(to.host) ? "is" : "resolves to"} ${objection}`);
    return addresses;
  }

  private upstreamFor(to: Destination, scheme: "http" | "https"): Upstream | undefined {
    if (isLoopbackHost(to.host)) return undefined;
    const { registries, upstream } = this.network;
    const via = registries.find(({ host, port, via }) => via && host === to.host && port === to.port)?.via;
    if (via) return via === "direct" ? undefined : via;
    return bypasses(upstream.noProxy, to) ? undefined : upstream[scheme];
  }
}

/** Which of the host's upstream proxies a stream of bytes takes. */
export function schemeOf({ port }: Destination): "http" | "https" {
  return port === 80 ? "http" : "https";
}

function resolvesNames(upstream: Upstream | undefined): boolean {
  return upstream !== undefined && (speaksHttp(upstream) || /[ah]$/.test(upstream.protocol));
}

function forbidden(to: Destination, reason: string): Denial {
  return new Denial(
    to,
    `${to.host} ${reason}, which workspaces may not reach. ` +
      `To allow it, add ${authority(to)} to COPPICE_EGRESS_ALLOW and restart the server.`,
  );
}
