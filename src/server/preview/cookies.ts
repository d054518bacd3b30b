import { generateCookie } from "hono/cookie";
import { parse } from "hono/utils/cookie";

const monthSeconds = 30 * 24 * 3600;

/** A browser takes a `__Host-` cookie only from the host that it is for, so no sibling can plant or shadow one. */
const names = { plain: "coppice_link", secure: "__Host-coppice_link", framed: "__Host-coppice_frame" };

/** With no Domain, the cookie is for this host name alone. */
export function setCookie(name: string, value: string): string {
  const secure = name.startsWith("__Host-");
  return generateCookie(name, value, { path: "/", httpOnly: true, secure, sameSite: "Lax", maxAge: monthSeconds });
}

export const passCookie = (pass: string, secure: boolean) => setCookie(secure ? names.secure : names.plain, pass);

/** Sent in a frame of another site, but only under the top-level site that it was set under. */
export const framedPassCookie = (pass: string) =>
  generateCookie(names.framed, pass, { path: "/", httpOnly: true, secure: true, sameSite: "None", partitioned: true });

/** Every value that may be a pass. Over plain HTTP, a sibling can add cookies of the same name ahead of the real one. */
export function passesIn(header: string | undefined, secure: boolean): string[] {
  const own = secure ? names.secure : names.plain;
  const passes: string[] = [];
  for (const pair of header?.split(";") ?? []) {
    const equals = pair.indexOf("=");
    const name = pair.slice(0, equals).trim();
    if (name === own || name === names.framed) passes.push(pair.slice(equals + 1).trim());
  }
  return passes;
}

const markName = (secure: boolean) => (secure ? "__Host-coppice_mark" : "coppice_mark");

/** A mark tells a browser that left to sign in from any other. It admits nobody. */
export const markCookie = (mark: string, secure: boolean) => setCookie(markName(secure), mark);

export const markIn = (header: string | undefined, secure: boolean) =>
  /^[a-z0-9]{1,64}$/.exec(parse(header ?? "")[markName(secure)] ?? "")?.[0];

/** A cookie that is set as `=a=b` has no name, and comes back as `a=b`. */
export const isOurCookie = (pair: string) => /^[\s=]*(__(host|secure)-)?coppice_/i.test(pair);
