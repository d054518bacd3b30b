import type { CallToolResult, Tool as Listing } from "@modelcontextprotocol/server";
import { z } from "zod";
import { refusal } from "../contract/errors.js";
import { requireFewValues } from "../contract/json-values.js";
import { ConnectionError } from "../sdk/errors.js";
import { Interrupted } from "../sdk/transport.js";
import { clip, fitResult } from "./text.js";
import type { Answer, Tool, ToolContext } from "./tool.js";
import { runMany } from "./tools/batches.js";
import { codeTools } from "./tools/code.js";
import { runCommand } from "./tools/commands.js";
import { getCreditBalance } from "./tools/credits.js";
import { fileTools } from "./tools/files.js";
import { historyTools } from "./tools/history.js";
import { imageTools } from "./tools/images.js";
import { getEnvironment, listEnvironments } from "./tools/inspect.js";
import { jobTools } from "./tools/jobs.js";
import { checkpointEnvironment, createEnvironment, deleteEnvironment, pauseEnvironment } from "./tools/lifecycle.js";
import { exposePort, listPorts, revokePort } from "./tools/ports.js";
import { serviceTools } from "./tools/services.js";

const tools = [
  createEnvironment,
  listEnvironments,
  getEnvironment,
  runCommand,
  checkpointEnvironment,
  pauseEnvironment,
  deleteEnvironment,
  exposePort,
  listPorts,
  revokePort,
  getCreditBalance,
  ...fileTools,
  ...codeTools,
  runMany,
  ...jobTools,
  ...serviceTools,
  ...historyTools,
  ...imageTools,
];

/**
 * Each declaration beside its entry in `tools/list`. The program has these from the catalogue, so the mark lets the
 * build leave the conversion out.
 */
export const toolbox = /* @__PURE__ */ tools.map((tool) => ({ tool, listing: listingOf(tool) }));

function listingOf({ name, title, description, input, annotations }: Tool): Listing {
  // Some clients refuse `$schema` and `propertyNames`, and neither says anything here.
  const { $schema: _dialect, ...schema } = z.toJSONSchema(input, {
    io: "input",
    override: ({ jsonSchema }) => delete jsonSchema.propertyNames,
  });
  const inputSchema = schema as Listing["inputSchema"];
  // Before revision 2025-06-18, a title's only place is among the annotations.
  return { name, title, description, inputSchema, annotations: { title, destructiveHint: false, ...annotations } };
}

export function findTool(name: string): Tool | undefined {
  return tools.find((tool) => tool.name === name);
}

/** Never rejects: whatever goes wrong is a result, which the model can read and act on. */
export async function callTool(tool: Tool, given: object, context: ToolContext): Promise<CallToolResult> {
  let answer: Answer;
  let environment: unknown;
  try {
    const input = await parseArguments(tool, given, context);
    if (onFiles.includes(tool.action)) ({ environment } = input);
    answer = await tool.run(input, context);
  } catch (error) {
    if (error instanceof ConnectionError) environment = undefined;
    answer = { text: describeFailure(tool, error as Error), isError: true };
  }
  const { text, isError, image } = typeof answer === "string" ? { text: answer, isError: false } : answer;
  const notice = typeof environment === "string" ? await recoveryOf(environment, context).catch(() => "") : "";
  return {
    content: [
      { type: "text", text: fitResult(notice + text) },
      ...(image ? [{ type: "image" as const, ...image }] : []),
    ],
    isError,
  };
}

const onFiles: Tool["action"][] = ["workspace.read", "workspace.write", "workspace.fork"];

/** A model must not read or change files that have gone back in time without knowing. A command is told by the server. */
async function recoveryOf(environment: string, { client, reach }: ToolContext): Promise<string> {
  const notice = (await reach()).fleet && (await client.workspace(environment).status()).recovery?.notice;
  return notice ? `[Note: ${notice}]\n` : "";
}

async function parseArguments({ name, input }: Tool, given: object, { reach }: ToolContext) {
  requireFewValues(given);
  // Models in strict mode must fill in every argument, and send null for those that they mean to leave out.
  const present = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  if (input.shape.environment) present.environment ??= (await reach()).workspace_id ?? undefined;
  const parsed = input.safeParse(present, { error: (issue) => (issue.input === undefined ? "missing" : undefined) });
  if (parsed.success) return parsed.data;

  const problems = parsed.error.issues
    .slice(0, 10)
    .map(({ path, message }) => clip(path.length ? `${path.join(".")}: ${message}` : message, 300));
  const names = Object.entries(input.shape).map(([key, schema]) => (schema.isOptional() ? `${key} (optional)` : key));
  throw refusal("invalid_request", {
    detail: problems.join("; "),
    remedy: `Nothing was done. ${name} takes ${names.join(", ") || "no arguments"}.`,
  });
}

function describeFailure({ annotations }: Tool, error: Error): string {
  if (!(error instanceof Interrupted) || annotations.readOnlyHint) return error.message;
  return `UNKNOWN: ${error.message} It may or may not have acted: look, with list_environments, get_environment or read_file, before trying again.`;
}
