import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { parse as parseCookies } from "hono/utils/cookie";
import { Refusal, refusal } from "../../contract/errors.js";
import { headers } from "../../contract/headers.js";
import { authorize, type Principal } from "../../core/accounts/principal.js";
import type { LinkRow } from "../../core/links/rows.js";
import { isSameOrigin } from "../addresses.js";
import { noticePage, pageHeaders } from "../pages.js";
import { refuseUpgrade } from "../refusals.js";
import type { Services } from "../services.js";
import { AppProxy } from "./app-proxy.js";
import { entryPath, linkCookie, pathOnLink, setCookie } from "./cookies.js";

const titles: Record<string, string> = {
  nothing_listening: "Nothing is listening here yet",
  port_share_not_found: "This link is not open",
  workspace_archived: "This workspace is archived",
};

/** Serves links: decides who gets in, and says why when there is nothing to show. */
export class Preview {
  private readonly app: AppProxy;

  constructor(private readonly services: Services) {
    this.app = new AppProxy(services.core.ports);
  }

  async request(token: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const isPage = request.headers.accept?.includes("text/html") ?? false;
    try {
      if (request.url?.startsWith(`${entryPath}?`)) return await this.enter(token, request, response);
      await this.app.request(await this.admit(token, request, response), request, response);
    } catch (error) {
      const { status, body } = asVisitorRefusal(error);
      if (response.headersSent) {
        response.destroy();
      } else if (status === 401 && isPage && request.method === "GET" && !request.headers[headers.token]) {
        const next = request.url?.startsWith(entryPath) ? "/" : (request.url ?? "/");
        const location = `${this.services.addresses.seenFrom(request.headers.host).url}/signin?${new URLSearchParams({ link: token, next })}`;
        response.writeHead(303, { location, "cache-control": "no-store" }).end();
      } else if (isPage) {
        const page = noticePage(titles[body.error] ?? "This link cannot be shown", body.detail ?? "", body.remedy);
        response.writeHead(status, pageHeaders).end(page);
      } else {
        response.writeHead(status, { "content-type": "application/json", "cache-control": "no-store" });
        response.end(`${JSON.stringify(body)}\n`);
      }
    }
  }

  async upgrade(token: string, request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    try {
      await this.app.upgrade(await this.admit(token, request, socket), request, socket, head);
    } catch (error) {
      if (request.socket.bytesWritten > 0) socket.destroy();
      else refuseUpgrade(socket, asVisitorRefusal(error));
    }
  }

  /** Only an authorized visit gets as far as waking the workspace. `connection` is cut if the link or the credential is revoked. */
  private async admit(token: string, request: IncomingMessage, connection: ServerResponse | Duplex): Promise<LinkRow> {
    const { links, bus, credentials, activity } = this.services.core;
    const cut = () => connection.destroy();
    connection.once("close", bus.subscribe("link.revoked", token, cut));
    const { link, workspace } = await links.find(token);
    const visitor = await this.visitor(token, request);
    authorize(visitor, "link.visit", workspace);
    if (!connection.closed)
      connection.once("close", credentials.whenOver(visitor, cut)).once("close", activity.hold(workspace.id));
    return link;
  }

  private async visitor(token: string, { headers: sent, method }: IncomingMessage): Promise<Principal> {
    const { credentials, passes } = this.services.core;
    const script = sent[headers.token];
    if (script) return credentials.authenticate(String(script));
    const pass = parseCookies(sent.cookie ?? "", linkCookie)[linkCookie];
    if (!pass) {
      const remedy = "In a browser, sign in with `coppice open`. From a script, send a credential in X-Coppice-Token.";
      throw refusal("no_authority", { detail: "This link is for visitors who are signed in.", remedy });
    }
    // SameSite keeps the cookie from other sites' requests, but not every browser holds two links to be two sites.
    if ((sent.upgrade || method !== "GET") && sent.origin !== "null" && !isSameOrigin(sent.origin, sent.host)) {
      throw refusal("origin_not_allowed", { remedy: "Only this link's own pages can use its sign-in." });
    }
    return passes.open("pass", pass, token);
  }

  /** Trades the ticket from the sign-in page for a cookie of this origin alone. */
  private async enter(
    token: string,
    { url = "", headers: { host } }: IncomingMessage,
    response: ServerResponse,
  ): Promise<void> {
    const { core, addresses } = this.services;
    const query = new URLSearchParams(url.slice(entryPath.length));
    const principal = await core.passes.open("ticket", query.get("ticket") ?? "", token);
    response.writeHead(303, {
      location: addresses.seenFrom(host).linkOrigin(token) + pathOnLink(query.get("next")),
      "set-cookie": setCookie(linkCookie, core.passes.make("pass", principal, token)),
      "cache-control": "no-store",
    });
    response.end();
  }
}

/** Any other error came from the app's side of the connection. */
function asVisitorRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const why = (error as NodeJS.ErrnoException).code ?? "no answer";
  return refusal("nothing_listening", {
    detail: `The app on this link's port did not answer as an HTTP server does (${why}).`,
    remedy: "Check that it serves plain HTTP and is still running, then reload.",
  });
}
