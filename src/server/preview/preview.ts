import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { Refusal, refusal } from "../../contract/errors.js";
import { headers } from "../../contract/headers.js";
import { randomText } from "../../core/ids.js";
import { authorizeVisit } from "../../core/links/links.js";
import { noticePage } from "../pages.js";
import { refuseUpgrade, reported } from "../refusals.js";
import type { Services } from "../services.js";
import { type Admission, Admissions, type Proof } from "./admissions.js";
import { AppProxy } from "./app-proxy.js";
import { framedPassCookie, markCookie, markIn, passCookie, passesIn } from "./cookies.js";
import { entryPath, pathOnLink, signInUrl } from "./entry.js";
import type { Visit } from "./headers.js";
import { localUserOf } from "./local-user.js";
import { asVisitorRefusal, linkPageHeaders, sendNotice } from "./notices.js";
import { isForFrame, mayUseSignIn, wantsPage } from "./provenance.js";
import { type Site, siteOf } from "./site.js";

const sitesRemembered = 2000;

const notFromHere = () =>
  refusal("origin_not_allowed", {
    detail: "Only this link's own pages can use its sign-in.",
    remedy: "Open the link in a tab of its own.",
  });

/** Serves links. Only an admitted visit gets as far as the app, and so as far as waking the workspace. */
export class Preview {
  private readonly app: AppProxy;
  private readonly admissions: Admissions;
  private readonly sites = new Map<string, Site>();

  constructor(private readonly services: Services) {
    this.app = new AppProxy(services.core.ports);
    this.admissions = new Admissions(services.core);
  }

  async request(token: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const site = this.siteFor(token, request);
    const { url = "/" } = request;
    const entry = url.startsWith(`${entryPath}?`) ? new URLSearchParams(url.slice(entryPath.length)) : undefined;
    try {
      if (entry) return await this.enter(site, entry, request, response);
      const proof = proofOf(this.services, site, request);
      const admission = this.admissions.recall(token, proof) ?? (await this.admissions.decide(token, proof));
      const visit = this.visit(site, request, admission, proof);
      if (!admission.carry(response)) return;
      this.app.request(visit, request, response, (error) =>
        sendNotice(site, request, response, this.explain(error, admission)),
      );
    } catch (error) {
      const refused = reported(error, this.services.log);
      // The pass may be of another account than the browser has signed in to since. The entry is where that is final.
      const signInHelps = refused.status === 401 || (refused.code === "link_private" && !entry);
      if (!signInHelps || !canSignIn(request)) return sendNotice(site, request, response, refused);
      const mark = markIn(request.headers.cookie, site.secure) ?? randomText(20);
      const location = signInUrl(site, mark, entry ? entry.get("next") : url);
      response.writeHead(303, { location, "set-cookie": markCookie(mark, site.secure), "cache-control": "no-store" });
      response.end();
    }
  }

  async upgrade(token: string, request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    try {
      const site = this.siteFor(token, request);
      const proof = proofOf(this.services, site, request);
      const admission = this.admissions.recall(token, proof) ?? (await this.admissions.decide(token, proof));
      const visit = this.visit(site, request, admission, proof);
      if (!admission.carry(socket)) return;
      this.app.upgrade(visit, request, socket, head, (error) => refuseUpgrade(socket, this.explain(error, admission)));
    } catch (error) {
      refuseUpgrade(socket, reported(error, this.services.log));
    }
  }

  private siteFor(token: string, { headers: { host = "" } }: IncomingMessage): Site {
    let site = this.sites.get(host);
    if (!site) {
      if (this.sites.size >= sitesRemembered) this.sites.clear();
      site = siteOf(this.services.addresses, token, host);
      this.sites.set(host, site);
    }
    return site;
  }

  private visit(site: Site, request: IncomingMessage, { link, visitor }: Admission, proof: Proof): Visit {
    if (visitor && typeof proof !== "string" && !mayUseSignIn(request)) throw notFromHere();
    return { link, site, client: this.services.addresses.clientOf(request) };
  }

  private explain(error: unknown, { isOwner }: Admission): Refusal {
    return asVisitorRefusal(error instanceof Refusal ? reported(error, this.services.log) : error, isOwner);
  }

  /** Trades a ticket for a cookie of this origin alone. */
  private async enter(site: Site, query: URLSearchParams, request: IncomingMessage, response: ServerResponse) {
    const { core, addresses } = this.services;
    const found = await core.links.find(site.token);
    const mark = markIn(request.headers.cookie, site.secure);
    const { visitor, pass, embedded } = await core.passes.redeem(
      query.get("ticket") ?? "",
      site.token,
      mark,
      localUserOf(this.services, site, request),
    );
    // People read their own entries, so another account's workspace is not named.
    const workspace = found.workspace.account_id === visitor.accountId ? found.workspace : undefined;
    const deed = { principal: visitor, address: addresses.clientOf(request), action: "links.enter", workspace };
    const detail = { link: found.link.id };
    try {
      authorizeVisit(found, visitor);
      // Another link's page can fetch or frame the server's /signin, which leads here.
      if (!embedded && (request.headers["sec-fetch-dest"] ?? "document") !== "document") throw notFromHere();
    } catch (error) {
      await core.audit.record({ ...deed, detail, refused: (error as Refusal).code });
      throw error;
    }
    await core.audit.record({ ...deed, detail });

    const location = site.origin + pathOnLink(query.get("next"));
    // Browsers take a Secure cookie from *.localhost too. Elsewhere over plain HTTP, a frame has to be of the same site.
    const isPartitioned = embedded && (site.secure || new URL(site.origin).hostname.endsWith(".localhost"));
    const cookie = isPartitioned ? framedPassCookie(pass) : passCookie(pass, site.secure);
    const sent = { ...linkPageHeaders(site), "set-cookie": cookie };
    // After a redirect, the request would still be the framing page's, and look like another link's. This makes it our own.
    if (embedded) response.writeHead(200, { ...sent, refresh: `0;url=${location}` }).end(noticePage("Opening…"));
    else response.writeHead(303, { ...sent, location }).end();
  }
}

function proofOf(services: Services, site: Site, request: IncomingMessage): Proof {
  const script = request.headers[headers.token];
  if (script) return String(script);
  const passes = passesIn(request.headers.cookie, site.secure);
  return { passes, localUser: passes.length > 0 ? localUserOf(services, site, request) : "" };
}

/** The sign-in page is for a tab, and refuses to be framed. */
const canSignIn = (request: IncomingMessage) =>
  request.method === "GET" && wantsPage(request) && !isForFrame(request) && !request.headers[headers.token];
