import { homedir } from "node:os";
import { defaults } from "../../contract/limits.js";
import type { Environment } from "../../contract/settings.js";
import { planSettings } from "./plans.js";
import { reachSettings } from "./reach.js";
import { readerOf } from "./reader.js";
import { signInSettings } from "./sign-in.js";

export type Settings = ReturnType<typeof readSettings>;

export function readSettings(env: Environment) {
  const read = readerOf(env);
  const { number, seconds, list, text } = read;
  return {
    execTimeoutMs: number("COPPICE_EXEC_TIMEOUT_MS", defaults.execTimeoutMs, 1),
    execGraceMs: number("COPPICE_EXEC_GRACE_MS", defaults.execGraceMs, 1),
    keepAliveMs: number("COPPICE_KEEPALIVE_MS", defaults.keepAliveMs, 1),
    jobLogBytes: number("COPPICE_JOB_LOG_BYTES", defaults.jobLogBytes, 65_536, 2 ** 40),
    longestChain: number("COPPICE_MAX_LAYERS", 32, 2, 100),
    idleMs: 1000 * number("COPPICE_IDLE_SECS", 900, 0),
    logRetentionMs: 1000 * number("COPPICE_JOB_LOG_RETENTION_SECS", 7 * 24 * 3600, 1),
    auditRetentionMs: 24 * 3600_000 * number("COPPICE_AUDIT_RETENTION_DAYS", 90, 1, 36_500),
    plans: planSettings(read),
    signIn: signInSettings(read),
    serviceWaitMs: seconds("COPPICE_SERVICE_WAIT_SECS", 60_000),
    reach: reachSettings(read),
    mcpOrigins: list(
      env.COPPICE_MCP_ALLOWED_ORIGINS === undefined ? "REACHPAD_MCP_ALLOWED_ORIGINS" : "COPPICE_MCP_ALLOWED_ORIGINS",
    ).map((origin) => origin.toLowerCase().replace(/\/$/, "")),
    mcpListen: address("COPPICE_MCP_LISTEN", text("COPPICE_MCP_LISTEN") || "0"),
    discoveryFile: text("COPPICE_DISCOVERY_FILE")?.replace(/^~(?=\/)/, homedir()) || undefined,
    secretsKeyFile: text("COPPICE_SECRETS_KEY_FILE"),
    gatewayMs: seconds("COPPICE_GATEWAY_TIMEOUT_SECS", seconds("REVKA_GATEWAY_TIMEOUT_SECS", 30_000)),
    gatewayCallMs: seconds("COPPICE_GATEWAY_CALL_TIMEOUT_SECS", 120_000),
    sessions: {
      idleMs: seconds("COPPICE_SESSION_IDLE_SECS", 3_600_000),
      perAccount: number("COPPICE_MAX_SESSIONS", 1000, 1, 1_000_000),
    },
    pairing: {
      codeMs: seconds("COPPICE_PAIRING_CODE_SECS", 600_000),
      lockoutMs: seconds("COPPICE_PAIRING_LOCKOUT_SECS", 300_000),
    },
  };
}

function address(name: string, text: string): { host: string; port: number } {
  const [, ipv6, host, port] = /^(?:(?:\[(.+)\]|([^:\s]*)):)?(\d+)$/.exec(text) ?? [];
  if (Number(port) <= 65535) return { host: ipv6 || host || defaults.host, port: Number(port) };
  throw new Error(`${name} is "${text}". Set it to HOST:PORT, such as 127.0.0.1:54500, or unset it.`);
}
