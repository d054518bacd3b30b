import { textStart } from "../../contract/cut.js";
import { ServerFields, type ToolFilter } from "../../contract/external.js";
import { limits } from "../../contract/limits.js";
import { defaultCallMs } from "./limits.js";

/** A checked ServerConfig. Fields that its transport does not use are empty. */
export interface Config {
  name: string;
  transport: "stdio" | "http" | "sse";
  command: string | null;
  args: string[];
  env: Record<string, string>;
  url: string | null;
  headers: Record<string, string>;
  timeout_ms: number;
  tool_filter?: ToolFilter | undefined;
}

/** @throws an error that names the field and never quotes a value. Clients match the first four messages exactly. */
export function parseConfig(body: object): Config {
  const { data, error } = ServerFields.safeParse(body);
  if (error) throw new Error(`${textStart(error.issues[0]?.path.join(".") ?? "", 200)}: ${error.issues[0]?.message}`);
  const name = data.name?.trim();
  const transport = data.transport ?? "";
  if (!name) throw new Error("name is required");
  const seconds = Math.max(1, Math.floor(Math.min(data.timeout_ms ?? defaultCallMs, limits.timeoutMs) / 1000));
  const common = {
    name,
    command: null,
    args: [],
    env: {},
    url: null,
    headers: {},
    timeout_ms: seconds * 1000,
    tool_filter: data.tool_filter ?? undefined,
  };

  if (transport === "stdio") {
    const command = data.command?.trim();
    if (!command) throw new Error("command is required for stdio transport");
    if (/^(export\s+)?\w+=/.test(command))
      throw new Error("command starts with NAME=value, which only a shell takes. Give variables in env, or with --env");
    const args = data.args ?? [];
    if (![command, ...args].every(fitsExec)) throw new Error(`command and args: ${execRule}`);
    return { ...common, transport, command, args, env: checkedEnv(data.env ?? {}) };
  }
  if (transport !== "http" && transport !== "sse")
    throw new Error(`unknown transport \`${textStart(transport, 200)}\``);
  const url = data.url?.trim();
  if (!url) throw new Error("url is required for http/sse transport");
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new Error("url must be a valid http:// or https:// URL");
  return { ...common, transport, url, headers: checkedHeaders(data.headers ?? {}) };
}

const execRule = `Linux takes no NUL character, and at most ${limits.argumentBytes} bytes`;
const fitsExec = (text: string) => !text.includes("\0") && Buffer.byteLength(text) <= limits.argumentBytes;

function checkedEnv(env: Config["env"]): Config["env"] {
  for (const [name, value] of Object.entries(env)) {
    if (!/^[^=]+$/.test(name)) throw new Error("env: a name is empty or holds `=`");
    if (!fitsExec(`${name}=${value}`)) throw new Error(`env.${textStart(name, 200)}: ${execRule}`);
  }
  return env;
}

function checkedHeaders(headers: Config["headers"]): Config["headers"] {
  const entries = Object.entries(headers).map(([name, value]): [string, string] => [name, value.trim()]);
  for (const [name, value] of entries) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new Error("headers: a name is empty, or holds a space or a colon");
    if (!/^[\t -~\xa0-\xff]*$/.test(value)) throw new Error(`headers.${name}: the value must be one line of Latin-1`);
  }
  return Object.fromEntries(entries);
}
