import { type Context, Hono } from "hono";
import { Refusal } from "../../contract/errors.js";
import { authorize } from "../../core/accounts/principal.js";
import { readText } from "../api/input.js";
import { noticePage, pageHeaders } from "../pages.js";
import { pathOnLink } from "../preview/cookies.js";
import { entryUrl } from "../preview/entry.js";
import type { Services } from "../services.js";
import { signInPage } from "./pages.js";
import { sessionCookie, visitorOf } from "./session-cookie.js";

const formBytes = 4096;

/** Signs a browser in on the server's own origin, and from there lets it into links. */
export function signInRoutes(services: Services): Hono {
  const {
    credentials,
    signIn: { browsers },
  } = services.core;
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
      return redirect(self(context), { "set-cookie": sessionCookie(services, context, (await session()).token) });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return show(signInPage(self(context), error.body.detail ?? error.body.remedy), error.status);
    }
  };

  return new Hono()
    .on("GET", ["/", "/signin"], async (context) => {
      const { code, link, next } = context.req.query();
      if (code) return signIn(context, () => browsers.redeem(code));
      const principal = await visitorOf(services, context);
      if (!principal) return show(signInPage(self(context)));
      if (link) return redirect(await entryUrl(services, context.req.header("host"), principal, link, next));
      const how = "Workspaces' links now open in this browser. Make one with `coppice expose NAME PORT`.";
      return show(noticePage("You are signed in", how));
    })
    .on("POST", ["/", "/signin"], (context) =>
      signIn(context, async () => {
        const form = new URLSearchParams(await readText(context.req.raw, formBytes));
        const principal = await credentials.authenticate(form.get("credential")?.trim());
        authorize(principal, "account.session");
        return browsers.issue("browser", principal);
      }),
    );
}
