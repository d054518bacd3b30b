import { type Context, Hono } from "hono";
import { z } from "zod";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { hashOf } from "../../core/accounts/tokens.js";
import { redirect } from "../pages.js";
import type { Services } from "../services.js";
import type { ProviderSettings } from "../settings/sign-in.js";
import { type Door, onwardOf } from "./door.js";
import type { OpenIdProvider } from "./openid.js";
import { ownCookie } from "./session-cookie.js";
import { originOf } from "./visit.js";

const attemptMs = 15 * 60_000;
/** Browsers drop a cookie of more than 4,096 bytes. */
const onwardLength = 2500;

const Kept = z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), onward: z.string() });

function keptIn(cookie = ""): z.infer<typeof Kept> | undefined {
  try {
    return Kept.parse(JSON.parse(Buffer.from(cookie, "base64url").toString()));
  } catch {
    return undefined;
  }
}

/** To the team's OpenID provider, and back. The server keeps nothing in between, so strangers can fill nothing. */
export function providerRoutes(services: Services, door: Door, settings: ProviderSettings): Hono {
  let loaded: Promise<OpenIdProvider> | undefined;
  const provider = () => (loaded ??= import("./openid.js").then(({ OpenIdProvider }) => new OpenIdProvider(settings)));
  const callbackOf = (context: Context) => `${originOf(services, context)}/signin/callback`;
  /** One for each attempt, so that two tabs can sign in at once. */
  const cookieOf = (context: Context, state: string) =>
    ownCookie(services, context, `signin_${hashOf(state).slice(0, 8)}`);

  return new Hono()
    .get("/signin/provider", async (context) => {
      const query = onwardOf(context.req.query());
      try {
        const { url, attempt } = await (await provider()).begin(callbackOf(context));
        const kept = Buffer.from(JSON.stringify({ ...attempt, onward: query.length > onwardLength ? "" : query }));
        return redirect(url, cookieOf(context, attempt.state).set(kept.toString("base64url"), attemptMs));
      } catch (error) {
        return door.turnAway(context, "provider", query, error);
      }
    })
    .get("/signin/callback", async (context) => {
      const cookie = cookieOf(context, context.req.query("state") ?? "");
      const kept = keptIn(cookie.value);
      const onward = onwardOf(Object.fromEntries(new URLSearchParams(kept?.onward)));
      const response = await door.enter(context, "provider", onward, async (noted) => {
        if (!kept) {
          const detail = "This sign-in did not begin in this browser, is over, or took more than 15 minutes.";
          throw refusal("sign_in_failed", { detail });
        }
        const callback = new URL(callbackOf(context) + new URL(context.req.url).search);
        const claims = await (await provider()).finish(callback, kept);
        Object.assign(noted, {
          subject: textStart(claims.sub, 255),
          email: textStart(String(claims.email ?? ""), 254),
        });
        const { identities, browsers } = services.core.signIn;
        return browsers.issue("browser", await identities.admit(claims, settings));
      });
      response.headers.append("set-cookie", cookie.clear());
      return response;
    });
}
