import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { routePath } from "hono/route";
import type { Logger } from "pino";
import { asRefusal } from "../../core/failures.js";
import type { Addresses } from "../addresses.js";
import { notesOn } from "./notes.js";

/** Seconds. */
export const latencyBounds = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 5, 30, 300];
export const probes = new Set(["/healthz", "/readyz"]);
/** As nginx has it: the client left before there was an answer. */
const abandoned = 499;

interface RouteTally {
  /** By method and status, with a space between. */
  answers: Map<string, number>;
  /** One for each bound, and one for the rest. */
  latencies: number[];
  seconds: number;
}

/** The pattern of the route that has a request. Neither the log nor a label ever gets more of a URL or a `Host`. */
export function routeOf(request: IncomingMessage): string {
  const { route, context } = notesOn(request);
  const pattern = route ?? (context && routePath(context));
  return !pattern || pattern === "/*" ? "other" : pattern;
}

/** Counts and logs requests. Plain numbers, so that prom-client is not loaded until somebody asks for them. */
export class Requests {
  readonly routes = new Map<string, RouteTally>();
  readonly refusals = new Map<string, number>();
  open = 0;

  constructor(
    private readonly log: Logger,
    private readonly addresses: Addresses,
  ) {}

  watch(request: IncomingMessage, response: ServerResponse): void {
    if (response.closed) return;
    const [began, client] = this.begin(request);
    response.on("close", () => {
      const { refusal, context } = notesOn(request);
      // The guard's app has counted what its routes threw.
      const refused = context?.error ? asRefusal(context.error).code : refusal && this.refused(refusal.code);
      const ms = performance.now() - began;
      const tally = this.end(request, response.headersSent ? response.statusCode : abandoned, ms, client, refused);
      let slot = 0;
      while (ms / 1000 > (latencyBounds[slot] ?? Infinity)) slot++;
      tally.latencies[slot] = (tally.latencies[slot] ?? 0) + 1;
      tally.seconds += ms / 1000;
    });
  }

  /** How long a socket stays open is no latency, so only the log has it. */
  watchUpgrade(request: IncomingMessage, connection: Duplex): void {
    if (connection.closed) return;
    const [began, client] = this.begin(request);
    connection.on("close", () => {
      const { refusal } = notesOn(connection);
      const refused = refusal && this.refused(refusal.code);
      this.end(request, refusal?.status ?? 101, performance.now() - began, client, refused);
    });
  }

  refused(code: string): string {
    this.refusals.set(code, (this.refusals.get(code) ?? 0) + 1);
    return code;
  }

  /** A socket that has closed no longer knows its peer. */
  private begin(request: IncomingMessage): [number, string | undefined] {
    this.open++;
    return [performance.now(), this.log.isLevelEnabled("info") ? this.addresses.clientOf(request) : undefined];
  }

  private end(request: IncomingMessage, status: number, ms: number, client?: string, refused?: string): RouteTally {
    this.open--;
    const [route, { method }] = [routeOf(request), request];
    let tally = this.routes.get(route);
    if (!tally) {
      tally = { answers: new Map(), latencies: Array(latencyBounds.length + 1).fill(0), seconds: 0 };
      this.routes.set(route, tally);
    }
    // An app behind a link can answer with any status, and its visitors use any method.
    const answer = route === "link" ? `any ${Math.floor(status / 100)}xx` : `${method} ${status}`;
    tally.answers.set(answer, (tally.answers.get(answer) ?? 0) + 1);
    if (client !== undefined) {
      const level = probes.has(route) || route === "/metrics" ? "debug" : "info";
      const line = { method, route, status, ms: Math.round(ms * 10) / 10, client, refused };
      this.log[status < 400 ? level : "info"](line, "request");
    }
    return tally;
  }
}
