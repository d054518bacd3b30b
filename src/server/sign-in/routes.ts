import { type Context, Hono } from "hono";
import { Refusal, refusal } from "../../contract/errors.js";
import type { PageToken } from "../../contract/sign-in.js";
import { sessionKey } from "../../contract/sign-in-terms.js";
import { tokenNames } from "../../core/accounts/actions.js";
import { storedPrefixes } from "../../core/accounts/tokens.js";
import { readText } from "../api/input.js";
import { noticePage, redirect, show } from "../pages.js";
import { entryUrl } from "../preview/entry.js";
import type { Services } from "../services.js";
import { Door, onwardOf } from "./door.js";
import { confirmationPage, onwardPage, pairingCodePage, signedInPage, signInPage, signOutPage } from "./pages.js";
import { pairDevice } from "./pair.js";
import { providerRoutes } from "./provider-routes.js";
import { cookieOwnerOf, sessionCookie, visitorOf } from "./session-cookie.js";
import { addressOf, originOf, ownPath } from "./visit.js";

const formBytes = 4096;
const formOf = async ({ req }: Context) => new URLSearchParams(await readText(req.raw, formBytes));

/** Signs a browser in on the server's own origin, and from there lets it into links. The guard checks forms' origins. */
export function signInRoutes(services: Services): Hono {
  const { credentials, users, pairing, audit, signIn } = services.core;
  const { browsers } = signIn;
  const { provider, pageTokenMs } = services.settings.signIn;
  const door = new Door(services);
  const onward = ({ req }: Context) => onwardOf(req.query());
  const redeem = (context: Context, code: string) =>
    door.enter(context, "url", onward(context), () => browsers.redeem(code));

  async function goOn(context: Context, key: string | null): Promise<Response> {
    const { link, next } = context.req.query();
    const principal = await visitorOf(services, context, key);
    if (!principal) return show(signInPage(onward(context), provider?.name));
    if (link) return entryUrl(services, context.req.header("host"), principal, link, next).then(redirect, noLink);
    return redirect(ownPath(next) ?? "/signin");
  }

  const routes = new Hono()
    .on("GET", ["/", "/signin"], async (context) => {
      const { code } = context.req.query();
      if (code) {
        // Any page can send a browser to a URL that was made for its author's account.
        const isFromPage = (context.req.header("sec-fetch-site") ?? "none") !== "none";
        return isFromPage ? show(confirmationPage(code, onward(context))) : redeem(context, code);
      }
      const owner = await cookieOwnerOf(services, context);
      if (!owner) return show(signInPage(onward(context), provider?.name));
      if (onward(context)) return show(onwardPage(onward(context)));
      return show(signedInPage((await users.find(owner.accountId)).name, originOf(services, context)));
    })
    .post("/signin", async (context) => {
      const form = await formOf(context);
      if (form.has(sessionKey.field)) return goOn(context, form.get(sessionKey.field));
      const given = form.get("credential")?.trim() ?? "";
      if (given.startsWith(storedPrefixes.signin)) return redeem(context, given);
      const isCode = /^\d[\d\s-]*$/.test(given);
      return door.enter(context, isCode ? "pairing code" : "credential", onward(context), async () => {
        const principal = await credentials.authenticate(isCode ? await pairDevice(services, context, given) : given);
        if (principal.via !== "credential") {
          const detail = `This ${tokenNames[principal.via]} cannot sign a browser in.`;
          throw refusal("not_authorized", { detail, remedy: "Use the account's credential, or a pairing code." });
        }
        return browsers.issue("browser", principal);
      });
    })
    .post("/signin/token", async (context) => {
      // The guard has refused every other origin, but lets a request with none pass, and does not compare schemes.
      if (!context.req.header("origin") || (context.req.header("sec-fetch-site") ?? "same-origin") !== "same-origin") {
        throw refusal("origin_not_allowed", { detail: "Only the server's own pages can ask for this token." });
      }
      const principal = await visitorOf(services, context, context.req.header(sessionKey.header));
      if (!principal) {
        throw refusal("no_authority", { detail: "This browser is not signed in.", remedy: "Open /signin." });
      }
      const { token, expires } = credentials.pageToken(principal, pageTokenMs);
      return context.json({ token, expires_at_ms: expires } satisfies PageToken, 200, { "cache-control": "no-store" });
    })
    .post("/signin/pairing-code", async (context) => {
      const principal = await visitorOf(services, context, (await formOf(context)).get(sessionKey.field));
      if (!principal) return redirect(`/signin${onwardOf({ next: "/signin" })}`);
      const address = addressOf(services, context);
      const code = await pairing.newCode(principal);
      await audit.record({ principal, address, action: "pairing-codes.create" });
      return show(pairingCodePage(code, originOf(services, context)));
    })
    .get("/signout", () => show(signOutPage()))
    .post("/signout", async (context) => {
      const principal = await cookieOwnerOf(services, context);
      if (principal) {
        await browsers.end(principal);
        await audit.record({ principal, address: addressOf(services, context), action: "signout" });
      }
      return redirect(`/signin${onward(context)}`, sessionCookie(services, context).clear());
    });
  return provider ? routes.route("/", providerRoutes(services, door, provider)) : routes;
}

function noLink(error: unknown): Response {
  if (!(error instanceof Refusal)) throw error;
  return show(noticePage("This link is not open", "It was revoked, or has expired. Ask for a new one."), error.status);
}
