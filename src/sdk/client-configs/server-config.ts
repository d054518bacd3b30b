import type { ServerConfig } from "../../contract/external.js";
import { ConfigProblem } from "../../contract/jsonc.js";
import type { Fields } from "./entry-fields.js";
import type { References } from "./variables.js";

export interface Reading {
  references: References;
  /** Fills in the references that the file's syntax has. */
  expand(text: string, field: string): string;
  note(text: string): void;
}

/** One entry, in Coppice's terms. */
export function toServerConfig(name: string, fields: Fields, reading: Reading): ServerConfig {
  const type = (fields.type ?? fields.transport)
    ?.trim()
    .toLowerCase()
    .replace(/^streamable[-_]?/, "");
  if (type && !["stdio", "local", "http", "sse", "remote"].includes(type)) {
    throw new ConfigProblem(`Its type is ${type}, and Coppice speaks stdio, http and sse.`);
  }
  const url = fields.httpUrl || fields.url || fields.serverUrl;
  if (!type && !url === !fields.command) {
    throw new ConfigProblem(url ? "It has both a command and a url. Give it a type." : "It has no command and no url.");
  }
  const isProgram = type ? type === "stdio" || type === "local" : !url;
  const way = isProgram ? program(fields, reading) : remote(url, fields.httpUrl ? "http" : type, fields, reading);
  const timeout_ms = timeout(fields, reading);
  return { name, ...way, ...(timeout_ms && { timeout_ms }) };
}

function program(fields: Fields, { expand, references, note }: Reading) {
  let [first = "", ...rest] = [...(fields.command ?? [""]), ...(fields.args ?? [])];
  // Cursor takes a whole command line. A path with spaces has a slash in its first word.
  if (!rest.length && /^[\w.-]+ /.test(first)) {
    if (/["'\\]/.test(first)) throw new ConfigProblem("Its command is a line with quotes. Put the arguments in args.");
    [first = "", ...rest] = first.trim().split(/ +/);
    note("command is split at its spaces.");
  }
  const command = expand(first, "command");
  if (!command.trim()) throw new ConfigProblem("It has no command.");
  const args = rest.map((word) => expand(word, "args"));
  if (/^[^/]+\//.test(command) || args.some((word) => /(^|=)\.\.?(\/|$)/.test(word))) {
    note("It has a relative path, and does not start in the client's folder. Make the path absolute.");
  }
  const env = [
    ...passedOn(
      (fields.env_vars ?? []).map((name) => [name, name]),
      "env",
      references,
      note,
    ),
    ...[...(fields.env ?? []), ...(fields.environment ?? [])].map(([name, value]) => [name, expand(value, "env")]),
  ];
  return { transport: "stdio" as const, command, args, env: Object.fromEntries(env) };
}

function remote(given: string | undefined, type: string | undefined, fields: Fields, reading: Reading) {
  const { expand, references, note } = reading;
  const url = expand(given ?? "", "url").trim();
  if (!/^https?:/i.test(url) || !URL.canParse(url)) throw new ConfigProblem("It has no http or https url.");
  const stated = type === "http" || type === "sse" ? type : undefined;
  const transport = stated ?? (/\/sse\/?$/.test(new URL(url).pathname) ? "sse" : "http");
  if (!stated) note(`By its url, it is taken for ${transport}. If that is wrong, give it the type http or sse.`);

  const bearer = fields.bearer_token_env_var;
  const fixed = [...(fields.headers ?? []), ...(fields.http_headers ?? [])];
  const headers = [
    ...fixed.map(([name, value]) => [name, expand(value, "headers")]),
    ...passedOn(fields.env_http_headers ?? [], "headers", references, note),
    ...(bearer ? [["Authorization", `Bearer ${references.required(bearer, "headers")}`]] : []),
  ];
  return { transport, url, headers: Object.fromEntries(headers) } as const;
}

/** Codex passes these variables on if they are set, and goes without them if not. */
function passedOn(pairs: [string, string][], field: string, references: References, note: Reading["note"]) {
  return pairs.flatMap(([name, variable]) => {
    const value = references.optional(variable, field);
    if (value === undefined) note(`${variable} is not set, so ${field} goes without it.`);
    return value === undefined ? [] : [[name, value]];
  });
}

function timeout({ timeout_ms, tool_timeout_sec, timeout }: Fields, { note }: Reading): number | undefined {
  if (timeout_ms !== undefined) return Math.round(timeout_ms);
  if (tool_timeout_sec !== undefined) return Math.round(tool_timeout_sec * 1000);
  if (timeout === undefined || timeout >= 1000) return timeout && Math.round(timeout);
  note("timeout is left out: it is under 1000, and so could be seconds or milliseconds. Write milliseconds.");
  return undefined;
}
