import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { refusal } from "../contract/errors.js";
import { isLoopback } from "../contract/settings.js";
import type { Client } from "../sdk/client.js";
import { callerOf } from "./caller.js";
import { type Admit, createEndpoint } from "./http.js";
import type { HttpSettings } from "./http-settings.js";

/**
 * `coppice mcp` on a port of its own. Runs until the process ends.
 * @param clientFor Given no bearer, acts with the configured credential.
 */
export async function listen(settings: HttpSettings, clientFor: (bearer?: string) => Client): Promise<void> {
  const { port, host, token, origins } = settings;
  const endpoint = createEndpoint(origins);
  const admit = token ? admitOnly(token, clientFor()) : admitAny(clientFor);

  const server = createServer(
    getRequestListener((request) =>
      /^\/(mcp\/?)?$/.test(new URL(request.url).pathname)
        ? endpoint(request, admit)
        : new Response("MCP is served at /mcp.\n", { status: 404 }),
    ),
  );
  await once(server.listen(port, host), "listening").catch((cause: Error) => {
    throw new Error(`Cannot serve MCP on ${host}:${port} (${cause.message}). Choose another --port or --host.`, {
      cause,
    });
  });

  const hostname = host.includes(":") ? `[${host}]` : host;
  console.error(`Serving MCP at http://${hostname}:${(server.address() as AddressInfo).port}/mcp`);
  if (!isLoopback(hostname)) console.error("This is plain HTTP, which shows tokens to the network. Put TLS in front.");
  await once(server, "close");
}

/** Each request's bearer is the credential, and the only authority. */
function admitAny(clientFor: (bearer: string) => Client): Admit {
  return async (bearer) => {
    const client = clientFor(bearer);
    const reach = await client.info();
    return { ...callerOf(client), reach: async () => reach };
  };
}

function admitOnly(token: string, client: Client): Admit {
  const digest = (text: string) => createHash("sha256").update(text).digest();
  const expected = digest(token);
  return async (bearer: string) => {
    if (timingSafeEqual(digest(bearer), expected)) return callerOf(client);
    throw refusal("no_authority", { remedy: "Send the value of COPPICE_MCP_HTTP_TOKEN as the bearer token." });
  };
}
