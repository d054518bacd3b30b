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
  const workspaces = new WeakMap<Duplex, string>();
  const app = answeringRefusals(services).all("/mcp", ({ req, env }) => {
    const { incoming, outgoing } = env as HttpBindings;
    return endpoint(req.raw, async (token) => {
      const session = await core.agents.sessionOf(token, workspaces.get(incoming.socket) ?? "");
      // Only now, so that a guest with no token cannot fill the log. Its loopback is no trusted proxy either.
      delete incoming.headers["x-forwarded-for"];
      notesOn(incoming).route = "guest";
      requests.watch(incoming, outgoing);
      return callers.inSession(session, undefined, { isInGuest: true });
    });
  });
  const answer = getRequestListener(app.fetch);
  const parser = createServer(httpOptions(arrivalMs), (request, response) => {
    boundArrival(request, response, arrivalMs, () => false);
    void answer(request, response);
  });
  // Node starts to enforce `headersTimeout` at this event, and this server is only handed connections.
  parser.emit("listening");
  return (connection: Duplex, workspaceId: string): void => {
    workspaces.set(connection, workspaceId);
    parser.emit("connection", connection);
  };
}
