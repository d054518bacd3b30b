import { workspaceMeta } from "../../../src/contract/gateway-terms.js";
import { gateway } from "../../server/client.js";
import type { Schema } from "./schema.js";

export interface Tool {
  name: string;
  description?: string;
  inputSchema: Schema;
  annotations?: { destructiveHint?: boolean };
}

export interface ToolResult {
  content?: { type: string; text?: unknown; data?: unknown; mimeType?: unknown }[];
  structuredContent?: unknown;
  isError?: boolean;
}

let sent = 0;

async function ask<Result>(method: string, params: object): Promise<Result> {
  const message = { jsonrpc: "2.0", id: ++sent, method, params };
  const { result, error } = await gateway<{ result?: Result; error?: { message: string } }>("/api/mcp/call", message);
  if (result) return result;
  throw new Error(error?.message ?? "The server gave no result.");
}

export const listTools = async () => (await ask<{ tools: Tool[] }>("tools/list", {})).tools;

export const callTool = (name: string, given: object, workspaceId: string) =>
  ask<ToolResult>("tools/call", { name, arguments: given, _meta: { [workspaceMeta]: workspaceId } });
