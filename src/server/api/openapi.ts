import { OpenAPIRegistry, OpenApiGeneratorV31 } from "@asteasolutions/zod-to-openapi";
import { z } from "zod";
import { catalogue } from "../../contract/errors.js";
import { version } from "../../contract/version.js";
import type { Route } from "./route.js";

const RefusalBody = z
  .looseObject({
    error: z.string().describe(`One of: ${Object.keys(catalogue).join(", ")}.`),
    remedy: z.string(),
    detail: z.string().optional(),
    retry_after_ms: z.int().optional(),
  })
  .meta({ id: "Refusal" });

export function openApiDocument(routes: Route[]): object {
  const registry = new OpenAPIRegistry();
  registry.registerComponent("securitySchemes", "bearer", { type: "http", scheme: "bearer" });
  for (const { method, path, summary, input, answer, status = 200, stream, upload, download } of routes) {
    const names = [...path.matchAll(/:(\w+)/g)].map(([, name = ""]) => name);
    const fields = Object.entries((input as z.ZodObject).shape).filter(([name]) => !names.includes(name));
    registry.registerPath({
      method,
      path: `/v1${path.replace(/:(\w+)/g, "{$1}")}`,
      summary,
      request: {
        params: z.object(Object.fromEntries(names.map((name) => [name, z.string()]))),
        ...(upload && { body: { content: { "application/octet-stream": {} } } }),
        ...(method === "get" || upload
          ? { query: z.object(Object.fromEntries(fields)) }
          : { body: { content: { "application/json": { schema: input } } } }),
      },
      responses: {
        [status]: {
          description: stream ? "One event a line." : "Done.",
          content: download
            ? { [download]: {} }
            : { [stream ? "application/x-ndjson" : "application/json"]: { schema: answer } },
        },
        default: { description: "A refusal.", content: { "application/json": { schema: RefusalBody } } },
      },
    });
  }
  return new OpenApiGeneratorV31(registry.definitions).generateDocument({
    openapi: "3.1.0",
    info: { title: "Coppice", version },
    // The second choice: a biscuit or an identity token in the body or the query.
    security: [{ bearer: [] }, {}],
  });
}
