import type { EntryOptions, LinkEntry } from "../../contract/links.js";
import type { Principal } from "../../core/accounts/principal.js";
import type { Core } from "../../core/core.js";
import type { TicketTerms } from "../../core/links/passes.js";
import type { LinkRow } from "../../core/links/rows.js";
import type { Origins } from "../addresses.js";
import type { Services } from "../services.js";
import type { Site } from "./site.js";

/** On each link's origin, the one path that is Coppice's and not the app's. */
export const entryPath = "/.coppice/enter";

/** Where on a link to go after signing in. Joined to the link's origin, it cannot lead to another. */
export function pathOnLink(next: string | null | undefined): string {
  if (!next?.startsWith("/") || next.startsWith(entryPath)) return "/";
  return next.replace(/[^!-~]+/g, (text) => Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&"));
}

/** The URL that takes a browser into a link as `principal`. Whether they may visit is decided on arrival. */
export function entryTo(
  core: Core,
  origins: Origins,
  principal: Principal,
  { token }: LinkRow,
  { path, ...terms }: EntryOptions & TicketTerms,
): LinkEntry {
  const { ticket, expires } = core.passes.ticket(principal, token, terms);
  const query = new URLSearchParams({ ticket, next: pathOnLink(path) });
  return { url: `${origins.linkOrigin(token)}${entryPath}?${query}`, expires_at_ms: expires };
}

/**
 * Where a link sends a browser to sign in. The ticket that it brings back is tied to its `mark`. Otherwise another link's
 * app could send it in with a ticket of the app's author, and so set this link's cookie.
 */
export function signInUrl({ serverUrl, token }: Site, mark: string, next: string | null): string {
  return `${serverUrl}/signin?${new URLSearchParams({ link: `${token}.${mark}`, next: pathOnLink(next) })}`;
}

/** Where a browser that is signed in at `host`, the server's own origin, goes to enter a link at the path `next`. */
export async function entryUrl(
  { core, addresses }: Services,
  host: string | undefined,
  principal: Principal,
  markedToken: string,
  next: string | undefined,
): Promise<string> {
  const [token = "", mark = ""] = markedToken.split(".");
  // A ticket goes only to the origin of a link that exists.
  const { link } = await core.links.find(token);
  return entryTo(core, addresses.seenFrom(host), principal, link, { path: next, mark }).url;
}
