import { type Context, Hono } from "hono";
import { getCookie } from "hono/cookie";
import { Refusal } from "../../contract/errors.js";
import { authorize, type Principal } from "../../core/accounts/principal.js";
import { readText } from "../api/input.js";
import type { Services } from "../services.js";
import { entryPath, pathOnLink, sessionCookie, setCookie } from "./cookies.js";
import { noticePage, pageHeaders, signInPage } from "./pages.js";

const formBytes = 4096;

/** Signs a browser in on the server's own origin, and from there lets it into links. */
export function signInRoutes({ core: { credentials, links }, addresses }: Services): Hono {
  const cookie = sessionCookie(addresses.port);
  const show = (body: string, status = 200) => new Response(body, { status, headers: pageHeaders });
  const redirect = (location: string, more = {}) =>
    new Response(null, { status: 303, headers: { location, "cache-control": "no-store", ...more } });

  /** This page's URL without the code: where the form posts, and where a browser goes once it is signed in. */
  const self = ({ req }: Context) => {
    const { link, next } = req.query();
    return link ? `/signin?${new URLSearchParams({ link, next: pathOnLink(next) })}` : "/";
  };

  const signIn = async (context: Context, session: () => Promise<{ token: string }>) => {
    try {
      return redirect(self(context), { "set-cookie": setCookie(cookie, (await session()).token) });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return show(signInPage(self(context), error.body.detail ?? error.body.remedy), error.status);
    }
  };

  const enterLink = async (principal: Principal, token: string, next: string | undefined) => {
    // A ticket goes only to the origin of a link that exists.
    const { link } = await links.find(token);
    const query = new URLSearchParams({
      ticket: credentials.forLink("ticket", principal, link.token),
      next: pathOnLink(next),
    });
    return redirect(`${addresses.linkOrigin(link.token)}${entryPath}?${query}`);
  };

  return new Hono()
    .on("GET", ["/", "/signin"], async (context) => {
      const { code, link, next } = context.req.query();
      if (code) return signIn(context, () => credentials.redeem(code));
      const principal = await credentials.browser(getCookie(context, cookie) ?? "").catch(() => undefined);
      if (!principal) return show(signInPage(self(context)));
      if (link) return enterLink(principal, link, next);
      const how = "Workspaces' links now open in this browser. Make one with `coppice expose NAME PORT`.";
      return show(noticePage("You are signed in", how));
    })
    .on("POST", ["/", "/signin"], (context) =>
      signIn(context, async () => {
        const form = new URLSearchParams(await readText(context.req.raw, formBytes));
        const principal = await credentials.authenticate(form.get("credential")?.trim());
        authorize(principal, "account.session");
        return credentials.issue("browser", principal);
      }),
    );
}
