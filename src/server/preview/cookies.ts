import { generateCookie } from "hono/cookie";

const prefix = "coppice_";
const monthSeconds = 30 * 24 * 3600;

export const linkCookie = `${prefix}link`;

/** With no Domain, the cookie is for this host name alone. */
export function setCookie(name: string, value: string): string {
  return generateCookie(name, value, { path: "/", httpOnly: true, sameSite: "Lax", maxAge: monthSeconds });
}

export const isOurCookie = (pair: string) => pair.trimStart().startsWith(prefix);

/** Where on a link to go after signing in. Joined to the link's origin, it cannot lead to another. */
export function pathOnLink(next: string | null | undefined): string {
  return next && /^\/[!-~]*$/.test(next) ? next : "/";
}

/** On each link's origin, the one path that is Coppice's and not the app's. */
export const entryPath = "/.coppice/enter";
