import type { Admit, Endpoint as Loaded } from "../../mcp/http.js";
import type { Services } from "../services.js";

export type Endpoint = (request: Request, admit: Admit, options?: { padsJson: boolean }) => Promise<Response>;

/** One MCP endpoint behind every route, so that a cancellation finds its call whichever way each came. */
export function mcpEndpoint({ addresses, settings: { mcpOrigins, keepAliveMs } }: Services): Endpoint {
  let loaded: Promise<Loaded> | undefined;
  return async (request, admit, { padsJson } = { padsJson: true }) => {
    // The MCP SDK is slow to load, and some servers are never asked for it.
    loaded ??= import("../../mcp/http.js").then(({ createEndpoint }) => createEndpoint([addresses.url, ...mcpOrigins]));
    return (await loaded)(request, admit, { keepAliveMs, padsJson });
  };
}
