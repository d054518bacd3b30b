import { quickFetch } from "../../sdk/quick-fetch.js";
import { listeningPort } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";

export function mcpCommands({ env, startServer }: Context): Subcommand[] {
  const mcp = new Subcommand("mcp", {
    summary: "Serve Coppice's tools to a coding agent",
    details: "Speaks MCP on standard input and output, or Streamable HTTP when a port is set.",
    examples: ["claude mcp add coppice -- coppice mcp", "coppice mcp --port 7421"],
  })
    .option("--port <n>", "serve HTTP on this port; 0 picks one (default: COPPICE_MCP_HTTP_PORT)", listeningPort)
    .option("--host <address>", "the address for HTTP (default: COPPICE_MCP_HTTP_HOST, or 127.0.0.1)")
    .action(async ({ port, host }: { port?: number; host?: string }) => {
      const { runMcp } = await import("../../mcp/main.js");
      await runMcp({ env, fetch: quickFetch, startServer, port, host });
    });
  return [mcp];
}
