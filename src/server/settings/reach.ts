import { BlockList, isIP } from "node:net";
import { domainToASCII } from "node:url";
import type { Reach } from "../addresses.js";
import type { Reader } from "./reader.js";

export function reachSettings(read: Reader): Reach {
  return {
    allowedHosts: read.list("COPPICE_ALLOWED_HOSTS").map((host) => host.toLowerCase()),
    publicUrl: origin(read, "COPPICE_PUBLIC_URL"),
    previewDomain: domain(read, "COPPICE_PREVIEW_DOMAIN"),
    trustedProxies: networks(read, "COPPICE_TRUSTED_PROXIES"),
  };
}

function origin(read: Reader, name: string): string | undefined {
  const given = read.text(name);
  if (!given) return undefined;
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  throw read.misfit(name, "a URL with no path, such as https://coppice.example.com");
}

function domain(read: Reader, name: string): string | undefined {
  const given = read.text(name);
  if (!given) return undefined;
  const ascii = /[/:]/.test(given) ? "" : domainToASCII(given.replace(/^\*?\.|\.$/g, ""));
  if (/^[a-z0-9-]+(\.[a-z0-9-]+)*$/.test(ascii) && !isIP(ascii)) return ascii;
  throw read.misfit(name, "a domain with no scheme or port, such as preview.example.net");
}

function networks(read: Reader, name: string): BlockList | undefined {
  const entries = read.list(name);
  if (entries.length === 0) return undefined;
  const list = new BlockList();
  for (const entry of entries) {
    const [, address = "", prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(entry) ?? [];
    const [family, bits] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
    if (!isIP(address) || Number(prefix) > bits) {
      throw read.misfit(name, "addresses or networks, such as 127.0.0.1 or 10.0.0.0/8");
    }
    list.addSubnet(address, Number(prefix ?? bits), family);
  }
  return list;
}
