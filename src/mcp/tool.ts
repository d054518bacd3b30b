import { z } from "zod";
import type { Action } from "../contract/accounts.js";
import type { Caller } from "./caller.js";
import type { Progress } from "./progress.js";

/** All that a handler may use. None of it depends on the transport. */
export interface ToolContext extends Caller {
  /** Aborted when the caller cancels the call, and not when it merely goes away. */
  signal: AbortSignal;
  progress: Progress;
}

/** Text for the model. Plain text is a success; a handler may also throw the SDK's errors. */
export type Answer = string | { text: string; isError: boolean; image?: { data: string; mimeType: string } };

export type Annotations =
  | { readOnlyHint: true; openWorldHint: boolean }
  | { readOnlyHint: false; destructiveHint: boolean; idempotentHint: boolean; openWorldHint: boolean };

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  name: string;
  title: string;
  description: string;
  /** Checks types only. The server judges values, so that its refusals reach the model; `meta` advertises ranges. */
  input: Input;
  annotations: Annotations;
  /** The tool is listed only for a credential that may do this, or all of these. */
  action: Action | Action[];
  /** It works on the client's own files, so only `coppice mcp` on stdio has it. */
  local?: true;
  run(input: z.output<Input>, context: ToolContext): Promise<Answer>;
}

export function tool<Input extends z.ZodObject>(declaration: Tool<Input>): Tool {
  return declaration;
}

export const readOnly: Annotations = { readOnlyHint: true, openWorldHint: false };

export const environment = z.string().describe("The environment's name or id.");
