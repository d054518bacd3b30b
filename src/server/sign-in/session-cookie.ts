import type { Context } from "hono";
import { getCookie } from "hono/cookie";
import type { Principal } from "../../core/accounts/principal.js";
import { setCookie } from "../preview/cookies.js";
import type { Services } from "../services.js";

/** Cookies know no ports, and several servers can share 127.0.0.1. */
const nameOf = ({ addresses }: Services) => `coppice_session_${addresses.port}`;

/** The `Set-Cookie` header that keeps a browser's session. */
export const sessionCookie = (services: Services, _context: Context, token: string) =>
  setCookie(nameOf(services), token);

/** Who is signed in to the browser that asks, if anyone. */
export function visitorOf(services: Services, context: Context): Promise<Principal | undefined> {
  return services.core.signIn.browsers.find(getCookie(context, nameOf(services)) ?? "").catch(() => undefined);
}
