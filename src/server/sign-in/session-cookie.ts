import type { Context } from "hono";
import { generateCookie, getCookie } from "hono/cookie";
import type { Principal } from "../../core/accounts/principal.js";
import { hashOf } from "../../core/accounts/tokens.js";
import type { Services } from "../services.js";

/**
 * A cookie of the server's own origin. A link's app may be on the same site, and could then set any cookie for it but
 * a `__Host-` one. Without TLS the name holds the port: cookies know none, and several servers can share 127.0.0.1.
 */
export function ownCookie({ addresses }: Services, context: Context, purpose: string) {
  const { secure } = addresses.seenFrom(context.req.header("host"));
  const name = secure ? `__Host-coppice_${purpose}` : `coppice_${purpose}_${addresses.port}`;
  const set = (value: string, lifeMs: number) =>
    generateCookie(name, value, { path: "/", httpOnly: true, secure, sameSite: "Lax", maxAge: lifeMs / 1000 });
  return { value: getCookie(context, name), set, clear: () => set("", 0) };
}

export const sessionCookie = (services: Services, context: Context) => ownCookie(services, context, "session");

/** Whose cookie the request has, if anyone's. Another port's server may have been sent it, so grant nothing by this. */
export function cookieOwnerOf(services: Services, context: Context): Promise<Principal | undefined> {
  return services.core.signIn.browsers.find(sessionCookie(services, context).value ?? "").catch(() => undefined);
}

/** Who is signed in to the browser that asks, if anyone: it has both the cookie and the session's `key`. */
export async function visitorOf(services: Services, context: Context, key: string | null | undefined) {
  const owner = await cookieOwnerOf(services, context);
  // Hashes are compared, so the time that it takes tells nothing of the key.
  return owner && hashOf(key ?? "") === hashOf(services.core.credentials.sessionKey(owner)) ? owner : undefined;
}
