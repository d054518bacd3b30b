import type { Context } from "hono";
import { generateCookie, getCookie } from "hono/cookie";
import type { Principal } from "../../core/accounts/principal.js";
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

/** Who is signed in to the browser that asks, if anyone. */
export function visitorOf(services: Services, context: Context): Promise<Principal | undefined> {
  return services.core.signIn.browsers.find(sessionCookie(services, context).value ?? "").catch(() => undefined);
}
