import type { IncomingMessage } from "node:http";
import { isSameOrigin } from "../addresses.js";

type Asked = Pick<IncomingMessage, "headers" | "method">;

export const wantsPage = ({ headers }: Asked) => headers.accept?.includes("text/html") ?? false;

export const isForFrame = ({ headers }: Asked) => /^(i?frame|embed|object)$/.test(String(headers["sec-fetch-dest"]));

/**
 * Whether a browser's request may use the link's cookie: it comes from the link's own pages, or it opens the link in a
 * tab. SameSite cannot tell, since links under one domain are one site.
 */
export function mayUseSignIn(request: Asked): boolean {
  const sent = request.headers;
  const { origin, host, referer, "sec-fetch-site": site } = sent;
  // A page with `no-referrer` posts its own forms with `Origin: null`.
  if (!isSameOrigin(origin, host) && !(origin === "null" && site === "same-origin")) return false;
  if (site === "same-origin") return true;
  // Browsers send no fetch metadata over plain HTTP beyond loopback, and some send none with a WebSocket.
  if (site === undefined) return wantsPage(request) || isSameOrigin(referer?.split("/", 3).join("/"), host);
  // Any page can have another prefetched, and that looks like a tab.
  if (sent["sec-purpose"] !== undefined) return false;
  if (site === "none") return true;
  // A navigation that the link's own service worker passes on has lost its destination.
  const isForTab = sent["sec-fetch-mode"] === "navigate" && /^(document|empty)$/.test(String(sent["sec-fetch-dest"]));
  return isForTab && request.method === "GET";
}
