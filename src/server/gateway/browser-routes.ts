import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import { Refusal, refusal } from "../../contract/errors.js";
import { headers } from "../../contract/headers.js";
import { programOf } from "../../contract/hidden-values.js";
import { limits } from "../../contract/limits.js";
import { authorize, type Principal } from "../../core/accounts/principal.js";
import { detailOf } from "../api/audited.js";
import { bearerOf, readJson, readText } from "../api/input.js";
import { refusalResponse, retryAfter } from "../refusals.js";
import type { Services } from "../services.js";
import { pairDevice } from "../sign-in/pair.js";
import { addressOf } from "../sign-in/visit.js";
import type { Callers } from "./callers.js";
import { callWithin, within } from "./deadline.js";
import type { DiscoveryFile } from "./discovery.js";
import type { Endpoint } from "./endpoint.js";
import { eventStream } from "./events.js";
import type { Listener } from "./listener.js";

export interface Gateway {
  listener: Listener;
  discovery: DiscoveryFile;
  callers: Callers;
  endpoint: Endpoint;
}

type Admitted = { Variables: { bearer: string | undefined; principal: Principal; body: string } };

const sessionMs = 10_000;

/**
 * `/pair` and `/api/*`. Proxied routes call the listener's own code, so a bearer is never sent to whatever address
 * the discovery file names.
 */
export function browserRoutes(services: Services, { listener, discovery, callers, endpoint }: Gateway) {
  const { core, settings } = services;
  const proxied = (handle: (context: Context<Admitted>) => Promise<Response>) => async (context: Context<Admitted>) =>
    listener.isBound ? handle(context) : context.json({ available: false, reason: "mcp server not bound" }, 503);

  /** The request again, with its body read, and without the origin that has been judged already. */
  const forwarded = ({ req, var: { body } }: Context<Admitted>) => {
    const sent = new Headers(req.raw.headers);
    sent.set("content-type", "application/json");
    for (const name of ["origin", "content-length"]) sent.delete(name);
    return new Request(req.url, { method: "POST", headers: sent, body, signal: req.raw.signal });
  };

  const admit = async (context: Context<Admitted>) => {
    context.set("bearer", bearerOf(context.req.header("authorization")));
    context.set("principal", await core.credentials.authenticate(context.var.bearer));
    context.set("body", await readText(context.req.raw, limits.gatewayBodyBytes));
  };

  const call = async (context: Context<Admitted>) => {
    const { bearer, principal, body } = context.var;
    const id = context.req.header(headers.session);
    const caller = await (id === undefined
      ? callers.ofBearer(bearer)
      : callers.inSession(await core.sessions.owned(principal, id), bearer));
    const answer = endpoint(forwarded(context), async () => caller, { padsJson: false });
    return callWithin(settings.gatewayCallMs, idOf(body), answer);
  };

  const listed = cors({ origin: settings.mcpOrigins });
  return new Hono<Admitted>()
    .use("/pair", listed)
    .use("/api/*", listed, async (context, next) => {
      await within(settings.gatewayMs, admit(context));
      await next();
    })
    .post("/pair", async (context) => {
      const code = context.req.header(headers.pairingCode);
      if (!code) throw refusal("invalid_pairing_code", { detail: "The request has no X-Pairing-Code header." });
      const token = await pairDevice(services, context, code).catch(async (error) => {
        if (!(error instanceof Refusal)) throw error;
        // Once locked out, a guesser writes nothing more.
        if (error.status !== 429) {
          await core.audit.record({ address: addressOf(services, context), action: "pair", refused: error.code });
        }
        return error;
      });
      if (token instanceof Refusal) {
        const response = refusalResponse(token);
        for (const header of Object.entries(retryAfter(token))) response.headers.set(...header);
        return response;
      }
      const message = "Paired. Send this token as `Authorization: Bearer <token>`; it is not shown again.";
      return context.json({ paired: true, persisted: true, token, message }, 200, { "cache-control": "no-store" });
    })
    .get("/api/mcp/discovery", async (context) => context.json(await discovery.discover()))
    .get(
      "/api/mcp/health",
      proxied(async (context) => context.json(listener.health())),
    )
    .post(
      "/api/mcp/session",
      proxied((context) => within(sessionMs, listener.openSession(context.var.bearer, forwarded(context)))),
    )
    .post("/api/mcp/call", proxied(call))
    .all("/api/mcp/call", (context) => context.body(null, 405, { allow: "POST" }))
    .get(
      "/api/mcp/session/:id/events",
      proxied(async ({ req, var: { principal } }) => {
        const session = await core.sessions.readable(principal, req.param("id") ?? "");
        return eventStream(services, session, req.raw.signal, principal);
      }),
    )
    .post("/api/mcp/servers/test", async (context) => {
      const { principal } = context.var;
      const deed = { principal, address: addressOf(services, context), action: "external-servers.test" };
      await core.audit.checking(deed, () => {
        authorize(principal, "external.manage");
        core.stop.requireLifted();
      });
      const body = await readJson(forwarded(context), limits.gatewayBodyBytes);
      // Arguments, variables, headers and a URL's path can all hold secrets.
      const program = typeof body.command === "string" && programOf(body.command);
      const detail = detailOf({
        name: body.name,
        mode: body.transport,
        server: program || (typeof body.url === "string" ? URL.parse(body.url)?.host : undefined),
      });
      await core.audit.record({ ...deed, detail });
      return context.json(await core.external.test(body, context.req.raw.signal));
    });
}

function idOf(message: string): unknown {
  try {
    return JSON.parse(message).id ?? null;
  } catch {
    return null;
  }
}
