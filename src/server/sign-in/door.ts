import type { Context } from "hono";
import type { Refusal } from "../../contract/errors.js";
import type { Principal } from "../../core/accounts/principal.js";
import { Throttle } from "../../core/sign-in/throttle.js";
import { show } from "../pages.js";
import { pathOnLink } from "../preview/entry.js";
import { reported, retryAfter } from "../refusals.js";
import type { Services } from "../services.js";
import { onwardPage, signInPage } from "./pages.js";
import { cookieOwnerOf, sessionCookie } from "./session-cookie.js";
import { addressOf, ownPath } from "./visit.js";

type Way = "credential" | "pairing code" | "url" | "provider";

/** The query that carries a browser's destination through signing in: a path on a link, or one on this origin. */
export function onwardOf({ link, next }: Record<string, string | undefined>): string {
  if (link) return `?${new URLSearchParams({ link, next: pathOnLink(next) })}`;
  const path = ownPath(next);
  return path ? `?${new URLSearchParams({ next: path })}` : "";
}

/** What every way of signing in shares: the cookie, the audit entry, and the limit on failures. */
export class Door {
  private readonly failures: Throttle;

  constructor(private readonly services: Services) {
    const { failures, failureWindowMs } = services.settings.signIn;
    this.failures = new Throttle("failed sign-ins", failures, failureWindowMs);
  }

  /** `open` starts the browser's session. What it puts in `noted` goes to the audit log. */
  async enter(
    context: Context,
    way: Way,
    onward: string,
    open: (noted: object) => Promise<{ token: string; expires: number }>,
  ): Promise<Response> {
    const { services } = this;
    const detail = { way };
    try {
      const { token, expires } = await open(detail);
      const { browsers } = services.core.signIn;
      const principal = await browsers.find(token);
      await services.core.audit.record({ principal, address: addressOf(services, context), action: "signin", detail });
      const goOn = (session: Principal, headers = {}) =>
        show(
          onwardPage(onward || onwardOf({ next: "/" }), services.core.credentials.sessionKey(session)),
          200,
          headers,
        );
      // A browser has one session, so that signing out leaves none behind. Keeping its own spares its open tabs.
      const former = await cookieOwnerOf(services, context);
      if (former?.anchorId === principal.anchorId) {
        await browsers.end(principal);
        return goOn(former);
      }
      if (former) await browsers.end(former);
      return goOn(principal, { "set-cookie": sessionCookie(services, context).set(token, expires - Date.now()) });
    } catch (error) {
      return this.turnAway(context, way, onward, error, detail);
    }
  }

  /**
   * Only failures are counted, and only after the check: a credential is too long to guess, and whoever has a right one
   * must get in from an address that others have worn out. Past the limit, nothing more is written.
   */
  async turnAway(context: Context, way: Way, onward: string, error: unknown, detail = {}): Promise<Response> {
    const { core, settings, log } = this.services;
    const address = addressOf(this.services, context);
    let refused: Refusal;
    try {
      this.failures.count(address);
      refused = reported(error, log);
      await core.audit.record({ address, action: "signin", detail: { ...detail, way }, refused: refused.code });
    } catch (limit) {
      refused = reported(limit, log);
    }
    const { detail: cause, remedy } = refused.body;
    // That remedy speaks of headers and variables.
    const problem = [cause, refused.code !== "no_authority" && remedy].filter(Boolean).join(" ");
    return show(signInPage(onward, settings.signIn.provider?.name, problem), refused.status, retryAfter(refused));
  }
}
