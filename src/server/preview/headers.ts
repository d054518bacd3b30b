import type { IncomingMessage } from "node:http";
import { headers } from "../../contract/headers.js";
import { looksLikeToken } from "../../core/accounts/tokens.js";
import type { LinkRow } from "../../core/links/rows.js";
import { isOurCookie } from "./cookies.js";
import type { Site } from "./site.js";

/** An admitted request. */
export interface Visit {
  link: LinkRow;
  site: Site;
  /** The visitor's address. */
  client: string;
}

/** A header's value as it is passed on. Nothing drops it. */
type Rule = (value: string, visit: Visit) => string | undefined;

const drop: Rule = () => undefined;
const unlessToken: Rule = (value) => (looksLikeToken(value) ? undefined : value);
const dropping = (...names: string[]) => names.map((name): [string, Rule] => [name, drop]);
const hopByHop = dropping("connection", "keep-alive", "proxy-connection", "te", "trailer", "upgrade");

function withoutParts(value: string, separator: string, isUnwanted: (part: string, index: number) => boolean) {
  const kept = value.split(separator).filter((part, index) => !isUnwanted(part, index));
  return kept.join(separator).trim() || undefined;
}

const toApp = new Map<string, Rule>([
  ...hopByHop,
  ...dropping(headers.token, "expect", "forwarded", "x-real-ip"),
  ["authorization", unlessToken],
  ["referer", unlessToken],
  ["cookie", (value) => withoutParts(value, ";", isOurCookie)],
]);

const isDomain = (part: string, index: number) => index > 0 && /^\s*domain\s*(=|$)/i.test(part);

const fromApp = new Map<string, Rule>([
  ...hopByHop,
  ...dropping("transfer-encoding"),
  ["set-cookie", (value) => (isOurCookie(value) ? undefined : withoutParts(value, ";", isDomain))],
  // A browser clears the cookies of the whole domain: every link's, and perhaps the server's.
  [
    "clear-site-data",
    (value) => withoutParts(value.replaceAll('"*"', '"cache", "storage"'), ",", (type) => /cookies/i.test(type)),
  ],
  ["location", onTheLink],
]);

/** An app that redirects to itself, by the address that it listens on or by the scheme that it hears, means the link. */
function onTheLink(location: string, { link, site }: Visit): string {
  const [whole, host = ""] = /^http:\/\/([^/?#]+)/.exec(location) ?? [];
  const listensOn = /^(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):(\d+)$/.exec(host)?.[1];
  const isOwn = whole && (Number(listensOn) === link.port || site.origin.endsWith(`//${host}`));
  return isOwn ? site.origin + location.slice(whole.length) : location;
}

/** Names and values in turn, as Node reads and writes them at the least cost. */
function passOn({ rawHeaders }: IncomingMessage, ruleFor: (name: string) => Rule | undefined, visit: Visit): string[] {
  const passed: string[] = [];
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const name = rawHeaders[at] as string;
    const given = rawHeaders[at + 1] as string;
    const rule = ruleFor(name.toLowerCase());
    const value = rule ? rule(given, visit) : given;
    if (value !== undefined) passed.push(name, value);
  }
  return passed;
}

// CGI and its heirs read an underscore as a dash.
const ruleToApp = (name: string) => toApp.get(name) ?? (/^x[-_]forwarded[-_]/.test(name) ? drop : undefined);
const ruleFromApp = (name: string) => fromApp.get(name);

export function requestHeaders(request: IncomingMessage, visit: Visit): string[] {
  const passed = passOn(request, ruleToApp, visit);
  passed.push("X-Forwarded-For", visit.client, "X-Forwarded-Host", request.headers.host ?? "");
  passed.push("X-Forwarded-Proto", visit.site.secure ? "https" : "http", "X-Forwarded-Port", visit.site.port);
  return passed;
}

export function answerHeaders(answer: IncomingMessage, visit: Visit): string[] {
  const passed = passOn(answer, ruleFromApp, visit);
  if (visit.link.access === "public") return passed;
  // Links share the browser's cache, from which another's page could get what Coppice would refuse it.
  passed.push("Vary", "Sec-Fetch-Site", "Content-Security-Policy", visit.site.frameAncestors);
  if (!visit.site.secure) passed.push("Cross-Origin-Resource-Policy", "same-origin");
  return passed;
}

export function without(list: string[], ...names: string[]): string[] {
  return list.filter((_, at) => !names.includes(String(list[at - (at % 2)]).toLowerCase()));
}
