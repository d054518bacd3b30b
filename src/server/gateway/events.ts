import type { Principal } from "../../core/accounts/principal.js";
import type { Core } from "../../core/core.js";
import type { SessionRow, WorkspaceRow } from "../../core/store/schema.js";
import { bodyOf, Feed } from "../../mcp/feed.js";
import type { Services } from "../services.js";

export interface Reader {
  onEvent(json: string): void;
  onEnd(): void;
}

/**
 * Follows a session's progress until the session is over, or the `bearer` that came beside it is.
 * @returns the function that stops following.
 */
export function follow(
  { bus, sessions, credentials }: Core,
  session: SessionRow,
  bearer: Principal | undefined,
  reader: Reader,
) {
  const stop = () => {
    for (const release of releases.splice(0)) release();
  };
  const end = () => {
    stop();
    reader.onEnd();
  };
  const opener = {
    accountId: session.account_id,
    credentialId: session.credential_id,
    expiresAtMs: session.expires_at_ms ?? undefined,
  };
  const releases = [
    sessions.hold(session.id),
    bus.subscribe("session.progress", session.id, reader.onEvent),
    bus.subscribe("session.ended", session.id, end),
    ...[opener, ...(bearer ? [bearer] : [])].map((principal) => credentials.whenOver(principal, end)),
  ];
  return stop;
}

/** Follows the calls on a workspace, from any session or none, until the bearer is over. */
export function followWorkspace(
  { bus, credentials }: Core,
  { id, name, archived_at_ms }: WorkspaceRow,
  bearer: Principal,
  reader: Reader,
) {
  const unsubscribe = bus.subscribe("account.call", bearer.accountId, ({ workspace, event }) => {
    if (workspace === id || (workspace === name && !archived_at_ms)) reader.onEvent(JSON.stringify(event));
  });
  const unwatch = credentials.whenOver(bearer, reader.onEnd);
  return () => {
    unsubscribe();
    unwatch();
  };
}

export function eventStream(
  { core, settings }: Services,
  session: SessionRow,
  left: AbortSignal,
  bearer?: Principal,
): Response {
  const feed = new Feed<Uint8Array>();
  const keepAlive = () => feed.push(Buffer.from(": keep-alive\n\n"));
  const timer = setInterval(keepAlive, settings.keepAliveMs);
  const end = () => {
    clearInterval(timer);
    stop();
    feed.end();
  };
  const stop = follow(core, session, bearer, {
    onEvent: (json) => feed.push(Buffer.from(`data: ${json}\n\n`)),
    onEnd: end,
  });
  keepAlive();
  if (left.aborted) end();
  left.addEventListener("abort", end);
  const headers = { "content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no" };
  return new Response(bodyOf(feed, end), { headers });
}
