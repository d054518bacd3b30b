import type { HttpBindings } from "@hono/node-server";
import type { Context } from "hono";
import { isLoopback } from "../../contract/settings.js";
import type { Services } from "../services.js";

export const addressOf = ({ addresses }: Services, { env }: Context) =>
  addresses.clientOf((env as HttpBindings).incoming);

/** The server's origin for this client. To cookies and to OAuth, `localhost` and `127.0.0.1` are different servers. */
export function originOf({ addresses }: Services, { req }: Context): string {
  const { url, secure } = addresses.seenFrom(req.header("host"));
  const asked = URL.parse(`http://${req.header("host")}`);
  return !secure && asked && isLoopback(asked.hostname) && isLoopback(new URL(url).hostname) ? asked.origin : url;
}

/** Where to go after signing in. Browsers read `//host` and `/\host` as other origins, and skip tabs and line ends. */
export function ownPath(next: string | undefined): string | undefined {
  return next && /^\/(?![/\\])[!-~]*$/.test(next) ? next : undefined;
}
