import { isLoopback } from "../../contract/settings.js";
import type { Addresses } from "../addresses.js";

/** A link as one `Host` header names it. */
export interface Site {
  token: string;
  origin: string;
  secure: boolean;
  /** The one that the visitor connects to. */
  port: string;
  serverUrl: string;
  /** The directive that lets only the link itself and the server's own pages put it in a frame. */
  frameAncestors: string;
}

export function siteOf(addresses: Addresses, token: string, host: string): Site {
  const { url, secure, linkOrigin } = addresses.seenFrom(host);
  const origin = linkOrigin(token);
  const server = new URL(url);
  const aliases = isLoopback(server.hostname) ? ["127.0.0.1", "localhost"] : [];
  const framers = new Set([url, ...aliases.map((hostname) => Object.assign(new URL(url), { hostname }).origin)]);
  return {
    token,
    origin,
    secure,
    port: new URL(origin).port || (secure ? "443" : "80"),
    serverUrl: url,
    frameAncestors: `frame-ancestors 'self' ${[...framers].join(" ")}`,
  };
}
