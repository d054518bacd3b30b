import { isIP } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import ipaddr from "ipaddr.js";
import type { Environment } from "../../contract/settings.js";
import { type Destination, parseAuthority } from "./destination.js";

const DEFAULT_PORTS = { http: 80, https: 443, socks4: 1080, socks4a: 1080, socks5: 1080, socks5h: 1080 };

/** A proxy that the host itself goes through. */
export interface Upstream extends Destination {
  protocol: keyof typeof DEFAULT_PORTS;
  credentials?: { user: string; password: string };
}

export interface UpstreamSettings {
  http?: Upstream;
  https?: Upstream;
  noProxy: string[];
}

/** `source` names the setting in the error, which leaves out the value because it may hold a password. */
export function parseUpstream(text: string, source: string): Upstream {
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  const protocol = url?.protocol.slice(0, -1).replace(/^socks$/, "socks5h") as Upstream["protocol"];
  const at = url && Object.hasOwn(DEFAULT_PORTS, protocol) && parseAuthority(url.host, DEFAULT_PORTS[protocol]);
  if (!at) {
    throw new Error(
      `${source} is not a proxy's URL. Write it as http://HOST:PORT (or https, socks4, socks4a, socks5, socks5h), ` +
        "with any USER:PASSWORD@ percent-encoded, or unset it.",
    );
  }
  if (!url.username && !url.password) return { ...at, protocol };
  return { ...at, protocol, credentials: { user: percentDecode(url.username), password: percentDecode(url.password) } };
}

export function readUpstreamSettings(env: Environment): UpstreamSettings {
  const firstSet = (...names: string[]) =>
    names.flatMap((name) => [name, name.toUpperCase()]).find((name) => env[name]?.trim());
  const proxy = (name?: string) => (name ? parseUpstream(env[name]?.trim() ?? "", name) : undefined);
  return {
    http: proxy(firstSet("http_proxy", "all_proxy")),
    https: proxy(firstSet("https_proxy", "all_proxy")),
    noProxy: parseNoProxy(env[firstSet("no_proxy") ?? "no_proxy"] ?? ""),
  };
}

export function parseNoProxy(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

/** An entry is `*`, a range in CIDR form, or an address or a domain (with all below it) and perhaps a port. */
export function bypasses(noProxy: readonly string[], { host, port }: Destination): boolean {
  return noProxy.some((entry) => {
    if (entry === "*") return true;
    if (ipaddr.isValidCIDR(entry)) {
      const range = ipaddr.parseCIDR(entry);
      const address = isIP(host) ? ipaddr.parse(host) : undefined;
      return address?.kind() === range[0].kind() && address.match(range);
    }
    const listed = parseAuthority(isIP(entry) === 6 ? `[${entry}]` : entry.replace(/^\*?\./, ""), port);
    return listed?.port === port && (host === listed.host || host.endsWith(`.${listed.host}`));
  });
}

export function speaksHttp(upstream: Upstream): boolean {
  return upstream.protocol === "http" || upstream.protocol === "https";
}

/** The header, as a name and a value, that signs in to an HTTP upstream. */
export function authorizationFor({ credentials }: Upstream): string[] {
  if (!credentials) return [];
  return [
    "Proxy-Authorization",
    `Basic ${Buffer.from(`${credentials.user}:${credentials.password}`).toString("base64")}`,
  ];
}
