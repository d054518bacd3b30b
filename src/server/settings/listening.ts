import { defaults } from "../../contract/limits.js";
import { isLoopback } from "../../contract/settings.js";
import { type Reach, urlName } from "../addresses.js";
import type { Reader } from "./reader.js";

export type Listening = ReturnType<typeof listeningSettings>;

/** What `coppice serve` was told, which wins over everything. */
export interface Flags {
  host?: string | undefined;
  port?: number | undefined;
}

export function listeningSettings(read: Reader, flags: Flags) {
  const port = (name: string) => {
    const given = read.number(name, -1, 0, 65_535);
    return given < 0 ? undefined : given;
  };
  const [host, ownPort] = [read.text("COPPICE_HOST"), port("COPPICE_PORT")];
  if (host && !/^([\w.-]+|\[?[\da-f.]*:[\da-f.]*:[\da-f:.]*\]?)$/i.test(host)) {
    throw read.misfit("COPPICE_HOST", "an address with no port, such as 0.0.0.0");
  }
  return {
    host: (flags.host ?? host ?? defaults.host).replace(/^\[|\]$/g, ""),
    port: flags.port ?? ownPort,
    localPort: port("COPPICE_LOCAL_PORT"),
    mcp: address(read, "COPPICE_MCP_LISTEN"),
    certFile: read.path("COPPICE_TLS_CERT_FILE"),
    keyFile: read.path("COPPICE_TLS_KEY_FILE"),
    certificateCheckMs: read.seconds("COPPICE_TLS_CHECK_SECS", 60_000),
    allowsPlainHttp: read.flag("COPPICE_ALLOW_PLAIN_HTTP"),
    arrivalMs: read.seconds("COPPICE_REQUEST_ARRIVAL_SECS", 60_000),
    drainMs: 1000 * read.number("COPPICE_DRAIN_SECS", 0, 0, 3600),
  };
}

function address(read: Reader, name: string): { host: string; port: number } {
  const [, ipv6, host, port] = /^(?:(?:\[(.+)\]|([^:\s]*)):)?(\d+)$/.exec(read.text(name) ?? "0") ?? [];
  if (Number(port) <= 65535) return { host: ipv6 || host || defaults.host, port: Number(port) };
  throw read.misfit(name, "HOST:PORT, such as 127.0.0.1:54500");
}

const both = (key: string) => `${key} (COPPICE_${key.toUpperCase()})`;
const anyway = `On a network that you trust, set ${both("allow_plain_http")} to true.`;

/** Refuses settings that are each valid, but cannot work together or would send credentials in the clear. */
export function checkTogether(listening: Listening, { publicUrl, previewDomain, trustedProxies }: Reach): void {
  const { host, port, localPort, mcp, certFile, keyFile, allowsPlainHttp } = listening;
  const outside = publicUrl ? new URL(publicUrl) : undefined;
  if (!certFile !== !keyFile) {
    throw new Error(`TLS needs both ${both("tls_cert_file")} and ${both("tls_key_file")}. Set both, or neither.`);
  }
  if (certFile && outside?.protocol !== "https:") {
    throw new Error(`With a certificate, set ${both("public_url")} to the https:// URL that it is for.`);
  }
  if (previewDomain && !outside) {
    throw new Error(`Links under ${previewDomain} need a page to sign in at. Set ${both("public_url")} too.`);
  }
  if (certFile && localPort && localPort === (port ?? defaults.port)) {
    throw new Error(`TLS is served on port ${localPort}. Set ${both("local_port")} to another, or leave it out.`);
  }
  if (allowsPlainHttp) return;
  if (outside?.protocol === "http:" && !isLoopback(outside.hostname) && !outside.hostname.endsWith(".localhost")) {
    throw new Error(
      `${publicUrl} is plain HTTP beyond loopback. Make ${both("public_url")} an https:// URL. ${anyway}`,
    );
  }
  if (trustedProxies) return;
  const proxy = `name the TLS proxy in front in ${both("trusted_proxies")}`;
  if (!certFile && !isLoopback(urlName(host))) {
    throw new Error(
      `Refusing to serve plain HTTP on ${host}, where credentials would cross the network in the clear. ` +
        `Set ${both("tls_cert_file")} and ${both("tls_key_file")}, or ${proxy}. ${anyway}`,
    );
  }
  if (!isLoopback(urlName(mcp.host))) {
    throw new Error(
      `Refusing to serve the MCP listener, which speaks plain HTTP, on ${mcp.host}. Remote clients can use /mcp on ` +
        `the main port: set ${both("mcp_listen")} to a loopback address, or ${proxy}. ${anyway}`,
    );
  }
}

/** What works, but is seldom meant. */
export function cautionsAbout({ listening, reach }: { listening: Listening; reach: Reach }): string[] {
  if (!reach.publicUrl) return [];
  const hasUnnamedProxy = reach.publicUrl.startsWith("https:") && !listening.certFile && !reach.trustedProxies;
  return [
    !reach.previewDomain && `Links open only on this machine or through a tunnel. Set ${both("preview_domain")}.`,
    hasUnnamedProxy &&
      `All clients share the proxy's address in limits on sign-in and in logs. Set ${both("trusted_proxies")}.`,
  ].filter((caution) => caution !== false);
}
