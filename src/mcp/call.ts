import { type CallToolResult, ProtocolError, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { refusal } from "../contract/errors.js";
import { isExternalTool } from "../contract/exact-messages.js";
import type { Call, Caller } from "./caller.js";
import { CallProgress, type ProgressEvent } from "./progress.js";
import { clip, fitResult } from "./text.js";
import type { ToolContext } from "./tool.js";
import { callTool, findTool } from "./toolbox.js";

const unknownTool = (name: string) =>
  new ProtocolError(ProtocolErrorCode.InvalidParams, `Unknown tool: ${clip(name, 200)}`);

/**
 * Runs one of our tools, or an external server's. Its progress goes to `notify`, the caller's session and its workspace's feed.
 * @throws only for an unknown tool.
 */
export async function runCall(
  caller: Caller,
  call: Call,
  signal: AbortSignal,
  notify?: (event: ProgressEvent) => void,
): Promise<CallToolResult> {
  const { name, arguments: given = {}, _meta } = call;
  const tool = findTool(name);
  if (tool ? tool.local && !caller.roots : !isExternalTool(name)) throw unknownTool(name);

  const watched = caller.session?.begin(clip(name, 200), _meta?.progressToken);
  const announce = caller.announce?.(call, tool !== undefined);
  const events =
    (watched || announce || notify) &&
    new CallProgress((event, end) => {
      watched?.send(event);
      announce?.(event, end);
      if (!signal.aborted) notify?.(event);
    });
  const stopped = new AbortController();
  const stop = () => stopped.abort();
  if (signal.aborted) stop();
  signal.addEventListener("abort", stop);
  let unwatch: (() => void) | undefined;
  const revoked = new Promise<CallToolResult>((resolve) => {
    unwatch = caller.whenRevoked?.(() => {
      resolve(failure(refusal("operator_token_revoked", { detail: "The outcome of this call is UNKNOWN." })));
      stop();
    });
  });
  const context = { ...caller, signal: stopped.signal, progress: events?.report ?? (() => {}) };
  let result: CallToolResult | undefined;
  try {
    result = await Promise.race([
      revoked,
      tool ? callTool(tool, given, context) : relay(name, given, context, events !== undefined),
    ]);
    if (!result) throw unknownTool(name);
    return result;
  } finally {
    events?.end(signal.aborted ? "Cancelled" : result && !result.isError ? "Finished" : "Failed");
    watched?.end();
    unwatch?.();
  }
}

async function relay(name: string, given: object, { external, signal, progress }: ToolContext, watched: boolean) {
  try {
    const result = await external.call(name, given, {
      signal,
      onProgress: watched ? (step) => progress(step.message ?? "Working", step.progress, step.total) : undefined,
    });
    return result as CallToolResult | undefined;
  } catch (error) {
    return failure(error as Error);
  }
}

function failure({ message }: Error): CallToolResult {
  return { content: [{ type: "text", text: fitResult(message) }], isError: true };
}
