import { isIPv6 } from "node:net";

/** `host` is a name in lower-case ASCII with no final dot, or an address in its usual spelling with no brackets. */
export interface Destination {
  host: string;
  port: number;
}

const AUTHORITY = /^(\[[\da-f:.]+\]|[^\s:/?#@\\[\]]+)(?::(\d{1,5}))?$/i;
const NAME = /^(?=.{1,253}$)[\w-]+(\.[\w-]+)*$/;

/** Reads `host:port`. The URL parser turns every spelling of an address (`0x7f.1`, `2130706433`) into the usual one. */
export function parseAuthority(text: string, defaultPort?: number): Destination | undefined {
  const [, spelled, digits] = AUTHORITY.exec(text) ?? [];
  const port = digits ? Number(digits) : defaultPort;
  if (!spelled || !port || port > 65535) return undefined;
  const hostname = URL.parse(`http://${spelled}`)?.hostname ?? "";
  if (hostname.startsWith("[")) return { host: hostname.slice(1, -1), port };
  const host = hostname.replace(/\.$/, "");
  return NAME.test(host) ? { host, port } : undefined;
}

export function destinationOf(url: URL): Destination | undefined {
  if (url.protocol !== "http:" && url.protocol !== "https:") return undefined;
  return parseAuthority(url.host, url.protocol === "https:" ? 443 : 80);
}

export function authority({ host, port }: Destination): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

/** A guest's 127.0.0.1 leads to the host's loopback under either spelling, so policies and secrets take them as one. */
export function oneSpelling(host: string): string {
  return host === "localhost" ? "127.0.0.1" : host;
}

export function spellingsOf(host: string): string[] {
  return oneSpelling(host) === "127.0.0.1" ? ["localhost", "127.0.0.1"] : [host];
}

/** Reads the value of `COPPICE_EGRESS_ALLOW`. */
export function parseAllowList(text = ""): Destination[] {
  const entries = text.split(",").map((entry) => entry.trim());
  return entries.filter(Boolean).map((entry) => {
    const destination = parseAuthority(entry);
    if (destination) return destination;
    throw new Error(
      `COPPICE_EGRESS_ALLOW has the entry ${JSON.stringify(entry)}, which is not host:port. ` +
        "Give one name or address and a port from 1 to 65535, with no scheme, path, wildcard or range, " +
        "and put commas between entries: git.example.com:443,10.0.0.5:5432,[fd00::5]:80",
    );
  });
}
