import type { Principal } from "../../core/accounts/principal.js";
import type { Services } from "../services.js";
import { entryPath, pathOnLink } from "./cookies.js";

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
  const query = new URLSearchParams({
    ticket: core.passes.make("ticket", principal, link.token),
    next: pathOnLink(next),
  });
  return `${addresses.seenFrom(host).linkOrigin(link.token)}${entryPath}?${query}`;
}
