import type { EntryOptions, LinkEntry } from "../../contract/links.js";
import type { Principal } from "../../core/accounts/principal.js";
import type { Core } from "../../core/core.js";
import type { LinkRow } from "../../core/links/rows.js";
import type { Origins } from "../addresses.js";
import type { Services } from "../services.js";
import { entryPath, pathOnLink } from "./cookies.js";

/** The URL that takes a browser into a link as `principal`. Whether they may visit is decided on arrival. */
export function entryTo(
  core: Core,
  origins: Origins,
  principal: Principal,
  { token }: LinkRow,
  { path, embedded = false }: EntryOptions,
): LinkEntry {
  const { ticket, expires } = core.passes.ticket(principal, token, embedded);
  const query = new URLSearchParams({ ticket, next: pathOnLink(path) });
  return { url: `${origins.linkOrigin(token)}${entryPath}?${query}`, expires_at_ms: expires };
}

/** Where a browser that is signed in at `host`, the server's own origin, goes to enter a link at the path `next`. */
export async function entryUrl(
  { core, addresses }: Services,
  host: string | undefined,
  principal: Principal,
  token: string,
  next: string | undefined,
): Promise<string> {
  // A ticket goes only to the origin of a link that exists.
  const { link } = await core.links.find(token);
  return entryTo(core, addresses.seenFrom(host), principal, link, { path: next }).url;
}
