import type { IncomingMessage, ServerResponse } from "node:http";
import { catalogue, Refusal, type RefusalCode, refusal } from "../../contract/errors.js";
import { noticePage, pageHeaders } from "../pages.js";
import { notesOn } from "../watch/notes.js";
import { wantsPage } from "./provenance.js";
import type { Site } from "./site.js";

const titles: Record<string, string> = {
  nothing_listening: "Nothing is listening here yet",
  port_share_not_found: "This link is not open",
  link_private: "This link is private",
  no_authority: "Sign in to open this link",
};

/**
 * What an admitted visitor is told when the app cannot be reached. The refusal of a start names the workspace, and its
 * account's limits and numbers: the owner gets its code alone, and others not even that.
 */
export function asVisitorRefusal(error: unknown, isOwner: boolean): Refusal {
  if (!(error instanceof Refusal)) {
    return refusal("nothing_listening", {
      detail: `The app did not answer as an HTTP server does (${(error as NodeJS.ErrnoException).code ?? "no answer"}).`,
      remedy: "Check that it serves plain HTTP and is still running, then reload.",
    });
  }
  if (error.code === "nothing_listening") {
    const { remedy } = catalogue.link_unavailable;
    return isOwner ? error : refusal(error.code, { detail: "The app behind this link is not running.", remedy });
  }
  const code = isOwner && error.code in catalogue ? (error.code as RefusalCode) : "link_unavailable";
  return refusal(code, { detail: "The app behind this link cannot be started now." });
}

/** Those of Coppice's pages on a link's origin, which the server's own pages may frame. */
export function linkPageHeaders({ frameAncestors }: Site): Record<string, string> {
  const policy = `default-src 'none'; style-src 'unsafe-inline'; ${frameAncestors}`;
  // The page's URL may hold a ticket.
  return { ...pageHeaders, "content-security-policy": policy, "referrer-policy": "no-referrer" };
}

export function sendNotice(site: Site, request: IncomingMessage, response: ServerResponse, refused: Refusal): void {
  const { status, body } = refused;
  notesOn(request).refusal = refused;
  if (response.headersSent) {
    response.destroy();
  } else if (wantsPage(request)) {
    const page = noticePage(titles[body.error] ?? "This link cannot be shown", body.detail ?? "", body.remedy);
    response.writeHead(status, linkPageHeaders(site)).end(page);
  } else {
    response.writeHead(status, { "content-type": "application/json", "cache-control": "no-store" });
    response.end(`${JSON.stringify(body)}\n`);
  }
}
