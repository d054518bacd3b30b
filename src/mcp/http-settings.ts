import { defaults } from "../contract/limits.js";
import { type Environment, setting } from "../contract/settings.js";

export interface HttpSettings {
  port: number;
  host: string;
  token: string | undefined;
  origins: string[];
}

/** Nothing when no port is given or set, which means stdio. Flags win over variables. */
export function httpSettings(env: Environment, flags: { port?: number; host?: string }): HttpSettings | undefined {
  const port = flags.port?.toString() ?? setting(env, "MCP_HTTP_PORT");
  if (port === undefined) {
    if (flags.host) throw new Error("--host is for MCP over HTTP. Give --port too, or set COPPICE_MCP_HTTP_PORT.");
    return undefined;
  }
  if (!/^\d+$/.test(port) || Number(port) > 65535) {
    const source = flags.port === undefined ? "COPPICE_MCP_HTTP_PORT" : "--port";
    throw new Error(`${source} is "${port}". Give a whole number up to 65535, or 0 for any free port.`);
  }
  const token = setting(env, "MCP_HTTP_TOKEN");
  if (token && !/^[!-~]+$/.test(token)) {
    throw new Error("COPPICE_MCP_HTTP_TOKEN cannot be sent as a bearer token. Use printable ASCII with no spaces.");
  }
  return {
    port: Number(port),
    host: (flags.host || setting(env, "MCP_HTTP_HOST") || defaults.host).replace(/^\[(.*)\]$/, "$1"),
    token,
    origins: (setting(env, "MCP_ALLOWED_ORIGINS")?.match(/[^\s,]+/g) ?? []).map(parseOrigin),
  };
}

/** In the form that a browser sends: lower case, with no default port and no path. */
function parseOrigin(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.host && !url.host.includes("*")) return `${url.protocol}//${url.host}`;
  throw new Error(`COPPICE_MCP_ALLOWED_ORIGINS holds "${text}". List whole origins, such as https://app.example.`);
}
