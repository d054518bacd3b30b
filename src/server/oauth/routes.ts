import { type Context, Hono } from "hono";
import { cors } from "hono/cors";
import { oauthPrefixes } from "../../core/sign-in/connectors.js";
import type { Callers } from "../gateway/callers.js";
import type { Endpoint } from "../gateway/endpoint.js";
import type { Services } from "../services.js";
import { originOf } from "../sign-in/visit.js";
import type { AuthorizationServer } from "./authorization-server.js";
import { challenge, resourceMetadata, resourceMetadataPath, resourceOf } from "./resource.js";

/** `/mcp`, as an OAuth protected resource, and its authorization server. */
export function connectorRoutes(services: Services, callers: Callers, endpoint: Endpoint): Hono {
  let loaded: Promise<AuthorizationServer> | undefined;
  const lazily = (step: keyof AuthorizationServer) => async (context: Context) => {
    loaded ??= import("./authorization-server.js").then(({ authorizationServer }) => authorizationServer(services));
    return (await loaded)[step](context);
  };
  // No cookie counts on these routes, so a client that is a page of any origin may call them.
  const open = cors({ exposeHeaders: ["www-authenticate", "retry-after"] });

  return new Hono()
    .all("/mcp", async (context) => {
      const issuer = originOf(services, context);
      const response = await endpoint(context.req.raw, async (bearer) =>
        bearer.startsWith(oauthPrefixes.AccessToken)
          ? callers.ofGrant(await services.core.signIn.connectors.grantOf(bearer, resourceOf(issuer)))
          : callers.ofBearer(bearer),
      );
      if (response.status === 401) {
        response.headers.set("www-authenticate", challenge(issuer, context.req.header("authorization") !== undefined));
      }
      return response;
    })
    .use("/.well-known/*", open)
    .use("/oauth/register", open)
    .use("/oauth/token", open)
    .use("/oauth/revoke", open)
    .use("/oauth/jwks", open)
    .on("GET", [resourceMetadataPath, `${resourceMetadataPath}/mcp`], (context) =>
      context.json(resourceMetadata(originOf(services, context))),
    )
    .get("/.well-known/oauth-authorization-server", lazily("describe"))
    .get("/.well-known/openid-configuration", lazily("describe"))
    .get("/oauth/jwks", lazily("keys"))
    .post("/oauth/register", lazily("register"))
    .get("/oauth/authorize", lazily("authorize"))
    .get("/oauth/consent/:request", lazily("ask"))
    .post("/oauth/consent/:request", lazily("decide"))
    .post("/oauth/token", lazily("trade"))
    .post("/oauth/revoke", lazily("trade"));
}
