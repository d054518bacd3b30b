import { IncomingMessage } from "node:http";
import { authority, type Destination, parseAuthority } from "./destination.js";
import { Refusal } from "./refusal.js";

export const MAX_HEADER_BYTES = 32 * 1024;

const HOP_BY_HOP = ["connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];

/**
 * Node hands over the bare socket of a request whose `upgrade` is true. Java's client and `curl --http2` offer h2c on
 * ordinary requests, some with a body, so those offers are declined and the requests relayed as usual.
 */
export class GuestRequest extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && (this.method === "CONNECT" || (this.headers.upgrade !== "h2c" && !hasBody(this)));
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}

export interface Target {
  to: Destination;
  /** The value for `Host`. */
  host: string;
  /** With the query, exactly as the guest spelled it. */
  path: string;
}

export function targetOf({ url = "" }: IncomingMessage): Target {
  const [, spelled = "", rest = ""] = /^http:\/\/(?:[^/?#]*@)?([^/?#]*)([^#]*)/i.exec(url) ?? [];
  const to = parseAuthority(spelled, 80);
  if (!to) {
    throw new Refusal(400, "this is the workspace's proxy. Ask it for a whole http:// URL, or use CONNECT for https.");
  }
  return { to, host: authority(to).replace(/:80$/, ""), path: rest.startsWith("/") ? rest : `/${rest}` };
}

export function hasBody({ headers }: IncomingMessage): boolean {
  return headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0;
}

/** A message's headers, as alternating names and values, less `dropped` and those that concern only one hop. */
export function endToEnd({ headers, rawHeaders }: IncomingMessage, ...dropped: string[]): string[] {
  const named = (headers.connection ?? "").split(",").map((name) => name.trim().toLowerCase());
  const unwanted = new Set([...HOP_BY_HOP, ...named, ...dropped]);
  return rawHeaders.filter((_, index) => {
    const name = rawHeaders[index - (index % 2)]?.toLowerCase() ?? "";
    return !unwanted.has(name) && !name.startsWith("proxy-");
  });
}

/**
 * The host and the body's framing are always the proxy's own. Otherwise a guest could have one site judged and another
 * served, or hide in a body a second request that an upstream would take as the host's.
 */
export function onwardHeaders(request: IncomingMessage, target: Target): string[] {
  const { "transfer-encoding": chunked, "content-length": length } = request.headers;
  const headers = ["Host", target.host, ...endToEnd(request, "host", "expect", "content-length")];
  if (chunked) return [...headers, "Transfer-Encoding", "chunked"];
  if (!length && (request.method === "GET" || request.method === "HEAD")) return headers;
  return [...headers, "Content-Length", length ?? "0"];
}

export function inPairs(headers: string[]): [name: string, value: string][] {
  return headers.flatMap((name, index) => (index % 2 ? [] : [[name, headers[index + 1] ?? ""]]));
}

export function responseHead(statusCode: number | undefined, statusMessage: string, headers: string[]): Buffer {
  const lines = headers.map((text, index) => (index % 2 ? `${text}\r\n` : `${text}: `));
  return Buffer.from(`HTTP/1.1 ${statusCode} ${statusMessage}\r\n${lines.join("")}\r\n`, "latin1");
}
