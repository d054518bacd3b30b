import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Context, Hono } from "hono";
import { SessionRequest } from "../../contract/gateway.js";
import { headers } from "../../contract/headers.js";
import { limits } from "../../contract/limits.js";
import { sessionPrefix } from "../../core/sessions/sessions.js";
import { Addresses } from "../addresses.js";
import { bearerOf, parseInput, readJson } from "../api/input.js";
import { boundArrival } from "../doors/arrival.js";
import { plainDoor } from "../doors/plain-door.js";
import { guardedApp } from "../guard.js";
import type { Services } from "../services.js";
import type { Callers } from "./callers.js";
import type { DiscoveryFile } from "./discovery.js";
import type { Endpoint } from "./endpoint.js";
import { eventStream } from "./events.js";

/** The MCP listener: a second port, for local tools that read the discovery file. */
export class Listener {
  private readonly server: Server;
  private startedAt = new Date();

  constructor(
    private readonly services: Services,
    private readonly callers: Callers,
    private readonly endpoint: Endpoint,
    private readonly discovery: DiscoveryFile,
  ) {
    this.server = plainDoor(services.settings);
  }

  get isBound(): boolean {
    return this.server.listening;
  }

  /** Never rejects: the rest of the server is of use without it. */
  async bind(): Promise<void> {
    const { settings, log, requests } = this.services;
    const { host, port } = settings.listening.mcp;
    try {
      this.discovery.withdraw();
      await once(this.server.listen({ host, port, backlog: 4096 }), "listening");
      const addresses = new Addresses(host, (this.server.address() as AddressInfo).port, settings.reach);
      const answer = getRequestListener(this.routes(addresses).fetch);
      this.server.on("request", (request, response) => {
        requests.watch(request, response);
        boundArrival(request, response, settings.listening.arrivalMs, () => false);
        void answer(request, response);
      });
      this.startedAt = new Date();
      this.discovery.announce(`${addresses.url}/mcp`, this.startedAt.toISOString());
    } catch (error) {
      const what = this.isBound
        ? "The discovery file cannot be written. Set COPPICE_DISCOVERY_FILE to another path."
        : `The MCP listener cannot bind ${host}:${port}, so the gateway is off. Change or unset COPPICE_MCP_LISTEN.`;
      log.error({ cause: (error as Error).message }, what);
    }
  }

  close(): void {
    this.server.close();
    this.discovery.withdraw();
  }

  health(): object {
    return {
      status: "ok",
      pid: process.pid,
      uptime_seconds: Math.floor((Date.now() - this.startedAt.getTime()) / 1000),
      started_at: this.startedAt.toISOString(),
      protocol_version: "2024-11-05",
    };
  }

  async openSession(bearer: string | undefined, request: Request): Promise<Response> {
    const { credentials, sessions } = this.services.core;
    const principal = await credentials.authenticate(bearer);
    const input = parseInput(SessionRequest, await readJson(request, limits.gatewayBodyBytes));
    return Response.json(await sessions.open(principal, input));
  }

  routes(addresses: Addresses): Hono {
    const { services, callers } = this;
    const { sessions } = services.core;
    const bearer = ({ req }: Context) => bearerOf(req.header("authorization"));
    const session = (context: Context) => sessions.byToken(bearer(context), context.req.param("id"));
    return guardedApp(services, addresses)
      .get("/health", (context) => context.json(this.health()))
      .post("/session", (context) => this.openSession(bearer(context), context.req.raw))
      .delete("/session/:id", async (context) => context.json({ session: await sessions.end(await session(context)) }))
      .get("/session/:id/events", async (context) =>
        eventStream(services, await session(context), context.req.raw.signal),
      )
      .all("/mcp", ({ req }) =>
        this.endpoint(req.raw, async (token) => {
          const id = req.header(headers.session);
          if (id === undefined && !token.startsWith(sessionPrefix)) return callers.ofBearer(token);
          return callers.inSession(await sessions.byToken(token, id));
        }),
      );
  }
}
