import { Readable } from "node:stream";
import type { HttpBindings } from "@hono/node-server";
import { Hono, type HonoRequest } from "hono";
import { Authority } from "../../contract/accounts.js";
import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import { authorize, type Principal } from "../../core/accounts/principal.js";
import type { Services } from "../services.js";
import { accountRoutes } from "./accounts.js";
import { batchRoutes } from "./batches.js";
import { codeRoutes } from "./code.js";
import { exportRoutes } from "./exports.js";
import { externalRoutes } from "./external.js";
import { fileRoutes } from "./files.js";
import { gatewayRoutes } from "./gateway.js";
import { historyRoutes } from "./history.js";
import { bytesOf, parseInput, readJson } from "./input.js";
import { jobRoutes } from "./jobs.js";
import { linkRoutes } from "./links.js";
import { networkRoutes } from "./network.js";
import type { Route } from "./route.js";
import { secretRoutes } from "./secrets.js";
import { serviceRoutes } from "./services.js";
import { workspaceRoutes } from "./workspaces.js";

const routes = [
  ...accountRoutes,
  ...workspaceRoutes,
  ...jobRoutes,
  ...linkRoutes,
  ...historyRoutes,
  ...serviceRoutes,
  ...batchRoutes,
  ...fileRoutes,
  ...codeRoutes,
  ...exportRoutes,
  ...secretRoutes,
  ...networkRoutes,
  ...gatewayRoutes,
  ...externalRoutes,
];

export function bearerOf(authorization: string | undefined): string | undefined {
  return /^Bearer +(\S+) *$/i.exec(authorization ?? "")?.[1];
}

/** What the server's own tools pass to `fetch`, in place of a token. */
export interface InProcess {
  identify(): Promise<Principal>;
}

type Bindings = Partial<InProcess & HttpBindings>;

/** `/v1`. */
export function apiRoutes(services: Services) {
  const app = new Hono<{ Bindings: Bindings }>();
  app.get("/openapi.json", async (context) => context.json((await import("./openapi.js")).openApiDocument(routes)));
  for (const route of routes) {
    app.on(route.method, route.path, async (context) => {
      const answer = await answerTo(route, context.req, services, context.env);
      if (!(answer instanceof Response)) return context.json(answer as object, route.status ?? 200);
      // Without it, the adapter sends a body that fails early as a short one.
      if (route.download) answer.headers.set("transfer-encoding", "chunked");
      return answer;
    });
  }
  return app;
}

/** Every route takes these steps, in this order: who asks, for which workspace, whether they may, and only then what. */
async function answerTo(route: Route, request: HonoRequest, services: Services, bindings?: Bindings): Promise<unknown> {
  const { credentials, workspaces } = services.core;
  const query = request.query();
  const fields = route.method === "get" || route.upload ? query : await readJson(request.raw, limits.bodyBytes);
  const { user_id, identity_token, biscuit } = parseInput(Authority, { ...query, ...fields });
  // The narrowest token decides. Once it is refused, no broader one is tried.
  const principal = await (bindings?.identify?.() ??
    credentials.authenticate(biscuit || identity_token || bearerOf(request.header("authorization"))));
  if (user_id && user_id !== principal.accountId) {
    throw refusal("not_authorized", { detail: "user_id is not the account of this credential." });
  }
  const params = request.param() as Record<string, string>;
  const { id } = params;
  const workspace = id === undefined ? undefined : await workspaces.find(principal.accountId, id);
  authorize(principal, route.action, workspace);
  const input = parseInput(route.input, { ...fields, ...params }, route.invalid);
  let upload: Readable | undefined;
  const body = () => (upload ??= Readable.from(bytesOf(request.raw, bindings?.incoming), { objectMode: false }));
  const call = { ...services, body, signal: request.raw.signal, principal, input, params };
  // The rest of a refused upload is drained only once its reader has let go.
  return route.handle({ ...call, workspace: workspace as undefined }).finally(() => upload?.destroy());
}
