import { hasStandIn, mayRound, parseExact, rounded } from "./exact-json.js";

interface Message {
  params?: { name?: unknown; arguments?: unknown };
  result?: { content?: unknown };
}

export const isExternalTool = (name: unknown) => typeof name === "string" && name.includes("__");

/**
 * Gives an MCP message, or a batch, its exact numbers in what Coppice only passes on: an external tool's arguments, and
 * results. The protocol's own numbers stay numbers, since the library checks them.
 * @param parsed What `JSON.parse` made of `json`. It is changed in place.
 */
export function keepNumbers<Parsed>(parsed: Parsed, json: string): Parsed {
  const messages = [parsed].flat() as (Message | null)[];
  if (!messages.some((message) => message?.result || isExternalTool(message?.params?.name)) || !mayRound(json))
    return parsed;
  const exact = [parseExact(json)].flat() as Message[];
  for (const [at, message] of messages.entries()) {
    if (message?.params?.arguments && isExternalTool(message.params.name))
      message.params.arguments = exact[at]?.params?.arguments;
    if (!message?.result) continue;
    message.result = exact[at]?.result;
    for (const part of [message.result?.content].flat() as ({ annotations?: unknown } | null)[])
      if (part?.annotations) part.annotations = rounded(part.annotations);
  }
  return parsed;
}

/** The same, as text for the library to parse. What is not JSON is left for it to refuse. */
export function withStandIns(json: string): string {
  if (!mayRound(json)) return json;
  try {
    const rewritten = JSON.stringify(keepNumbers(JSON.parse(json), json));
    return hasStandIn(rewritten) ? rewritten : json;
  } catch {
    return json;
  }
}
