import { delimiter, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { type Environment, setting } from "../contract/settings.js";
import { holdsHome } from "../sdk/tree/homes.js";

/**
 * The directories of this machine that a call may use, or the result that asks the client for its own. A client of
 * revision 2026-07-28 answers that by calling again. For older ones, the SDK sends `roots/list` and calls again itself.
 */
export type FindRoots = (server: Server, request: ServerContext["mcpReq"]) => string[] | InputRequiredResult;

export function rootsFinder(env: Environment): FindRoots {
  const configured = setting(env, "MCP_ROOTS")?.split(delimiter).filter(Boolean) ?? [];
  return (server, { envelope, inputResponses }) => {
    const declared = envelope as Record<string, ClientCapabilities | undefined> | undefined;
    const capabilities = declared?.[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities();
    const answer = inputResponse(inputResponses, "roots");
    if (capabilities?.roots && answer.kind !== "roots")
      return inputRequired({ inputRequests: { roots: inputRequired.listRoots() } });

    const offered = answer.kind === "roots" ? answer.roots.map(({ uri }) => uri) : [];
    const local = offered.filter((uri) => uri.startsWith("file:")).map((uri) => fileURLToPath(uri));
    const named = [...local, ...configured.map((dir) => resolve(dir))];
    // Editors often start their servers in the home, or in /.
    return offered.length + named.length > 0 || holdsHome(process.cwd()) ? named : [process.cwd()];
  };
}
