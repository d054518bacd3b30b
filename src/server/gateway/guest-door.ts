import { createServer } from "node:http";
import type { Duplex } from "node:stream";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { boundArrival } from "../doors/arrival.js";
import { httpOptions } from "../doors/plain-door.js";
import { answeringRefusals } from "../guard.js";
import type { Services } from "../services.js";
import { notesOn } from "../watch/notes.js";
import type { Callers } from "./callers.js";
import type { Endpoint } from "./endpoint.js";

/** Serves a connection from inside a workspace: `/mcp` and nothing else, to that workspace's terminals alone. */
export function guestDoor(services: Services, callers: Callers, endpoint: Endpoint) {
  const { core, settings, requests } = services;
  const { arrivalMs } = settings.listening;
  const origins = new WeakMap<Duplex, string>();
  const app = answeringRefusals(services).all("/mcp", ({ req, env }) => {
    const workspaceId = origins.get((env as HttpBindings).incoming.socket) ?? "";
    return endpoint(req.raw, async (token) => callers.inSession(await core.agents.sessionOf(token, workspaceId)));
  });
  const answer = getRequestListener(app.fetch);
  const parser = createServer(httpOptions(arrivalMs), (request, response) => {
    // A guest's loopback is no trusted proxy.
    delete request.headers["x-forwarded-for"];
    notesOn(request).route = "guest";
    requests.watch(request, response);
    boundArrival(request, response, arrivalMs, () => false);
    void answer(request, response);
  });
  return (connection: Duplex, workspaceId: string): void => {
    origins.set(connection, workspaceId);
    parser.emit("connection", connection);
  };
}
