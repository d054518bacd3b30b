import { Hono } from "hono";
import type { Services } from "../services.js";
import { accountRoutes } from "./accounts.js";
import { answerTo, type Bindings } from "./answer.js";
import { backupRoutes } from "./backups.js";
import { batchRoutes } from "./batches.js";
import { codeRoutes } from "./code.js";
import { codeSummaryRoutes } from "./code-summary.js";
import { connectorGrantRoutes } from "./connectors.js";
import { exportRoutes } from "./exports.js";
import { externalRoutes } from "./external.js";
import { fileRoutes } from "./files.js";
import { fsckRoutes } from "./fsck.js";
import { gatewayRoutes } from "./gateway.js";
import { historyRoutes } from "./history.js";
import { imageRoutes } from "./images.js";
import { jobRoutes } from "./jobs.js";
import { linkRoutes } from "./links.js";
import { networkRoutes } from "./network.js";
import { nodeRoutes } from "./nodes.js";
import { overviewRoutes } from "./overview.js";
import { planRoutes } from "./plans.js";
import { secretRoutes } from "./secrets.js";
import { serviceRoutes } from "./services.js";
import { templateRoutes } from "./templates.js";
import { terminalRoutes } from "./terminals.js";
import { userRoutes } from "./users.js";
import { workspaceRoutes } from "./workspaces.js";

export const routes = [
  ...accountRoutes,
  ...userRoutes,
  ...planRoutes,
  ...fsckRoutes,
  ...backupRoutes,
  ...nodeRoutes,
  ...connectorGrantRoutes,
  ...workspaceRoutes,
  ...imageRoutes,
  ...templateRoutes,
  ...overviewRoutes,
  ...jobRoutes,
  ...terminalRoutes,
  ...linkRoutes,
  ...historyRoutes,
  ...serviceRoutes,
  ...batchRoutes,
  ...fileRoutes,
  ...codeRoutes,
  ...codeSummaryRoutes,
  ...exportRoutes,
  ...secretRoutes,
  ...networkRoutes,
  ...gatewayRoutes,
  ...externalRoutes,
];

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
