import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { serveStatic } from "@hono/node-server/serve-static";
import { type Context, Hono } from "hono";
import { redirect } from "../pages.js";
import type { Services } from "../services.js";
import { cookieOwnerOf } from "../sign-in/session-cookie.js";

/** Beside the program's own files. */
const built = new URL("web/", import.meta.url);

/** The first parts of the paths that web/app.tsx routes. */
const views = ["/", "/tree", "/connect", "/servers", "/images", "/workspaces/*", "/settings/*"];

/** The web app: one page for all its views, and that page's files. */
export function dashboardRoutes(services: Services): Hono {
  let files: ReturnType<typeof serveStatic> | undefined;
  return new Hono()
    .get("/assets/:file", async (context, next) => {
      files ??= serveStatic({ root: fileURLToPath(built), precompressed: true });
      const file = await files(context, next);
      // Each name holds a hash of its content.
      file?.headers.set("cache-control", "public, max-age=31536000, immutable");
      file?.headers.set("x-content-type-options", "nosniff");
      return file;
    })
    .on("GET", views, async (context, next) => {
      const { pathname, search, searchParams } = new URL(context.req.url);
      const signsIn = pathname === "/" && ["code", "link", "next"].some((name) => searchParams.has(name));
      if (!signsIn && (await cookieOwnerOf(services, context))) return page(services, context);
      return pathname === "/" ? next() : redirect(`/signin?${new URLSearchParams({ next: pathname + search })}`);
    });
}

async function page({ addresses }: Services, context: Context): Promise<Response> {
  // For the terminal, which writes style sheets of its own.
  const nonce = randomBytes(16).toString("base64");
  const host = context.req.header("host");
  const links = new Set([addresses.handedTo(host), addresses.seenFrom(host)].map((origins) => origins.linkOrigin("*")));
  const policy = [
    "default-src 'none'",
    "script-src 'self'",
    `style-src 'self' 'nonce-${nonce}'`,
    "font-src 'self'",
    "img-src 'self' blob:",
    "connect-src 'self'",
    `frame-src ${[...links].join(" ")}`,
    "frame-ancestors 'none'",
    "form-action 'self'",
    "base-uri 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
  const html = await readFile(new URL("index.html", built), "utf8");
  return context.html(html.replace("{nonce}", nonce), 200, {
    "content-security-policy": policy.join("; "),
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
  });
}
