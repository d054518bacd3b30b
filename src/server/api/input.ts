import type { IncomingMessage } from "node:http";
import type { z } from "zod";
import { textStart } from "../../contract/cut.js";
import { type RefusalCode, refusal } from "../../contract/errors.js";
import { parseBody, readText } from "../../contract/request-body.js";

export { readText };

export function bearerOf(authorization: string | undefined): string | undefined {
  return /^Bearer +(\S+) *$/i.exec(authorization ?? "")?.[1];
}

/** Reads a body of at most `maxBytes`, whatever its content type says. An empty body is an empty object. */
export async function readJson(
  request: Request,
  maxBytes: number,
  parse?: (text: string) => unknown,
): Promise<Record<string, unknown>> {
  const text = await readText(request, maxBytes);
  const body = text.trim() ? parseBody(text, parse) : {};
  if (typeof body === "object" && body !== null && !Array.isArray(body)) return body as Record<string, unknown>;
  throw refusal("invalid_json", { detail: "The body is JSON, but not an object." });
}

/**
 * An upload, read only as fast as it is used: on Node 20, the web stream of a socket queues thousands of chunks. A
 * reader that stops early leaves the connection open, for the refusal.
 */
export async function* bytesOf(request: Request, incoming: IncomingMessage | undefined): AsyncGenerator<Uint8Array> {
  try {
    // Not `yield*`, which would pass the reader's own abort on to the request.
    for await (const chunk of incoming?.iterator({ destroyOnReturn: false }) ?? request.body ?? []) yield chunk;
  } catch {
    throw refusal("upload_cut");
  }
}

const codes: Record<string, RefusalCode> = {
  name: "invalid_name",
  repo: "invalid_repo",
  ref: "invalid_ref",
  port: "invalid_port",
};

export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  input: Record<string, unknown>,
  code?: RefusalCode,
): z.output<Schema> {
  const { data, error } = schema.safeParse(input);
  if (!error) return data;
  const [{ path, message }] = error.issues as [z.core.$ZodIssue];
  const [field] = path;
  const { argv } = input;
  const noProgram =
    field === "argv" && (argv == null || (Array.isArray(argv) && (argv.length === 0 || argv[0] === "")));
  const detail = `${textStart(path.join("."), 200)}: ${message}.`;
  throw refusal(noProgram ? "empty_argv" : (code ?? codes[String(field)] ?? "invalid_request"), { detail });
}
