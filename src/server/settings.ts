import { defaults, limits } from "../contract/limits.js";
import type { Environment } from "../contract/settings.js";

export type Settings = ReturnType<typeof readSettings>;

export function readSettings(env: Environment) {
  const number = (name: string, fallback: number, least: number, most: number = limits.timeoutMs) => {
    const text = env[name]?.trim();
    if (!text) return fallback;
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new Error(`${name} is "${text}". Set it to a whole number from ${least} to ${most}, or unset it.`);
  };
  const list = (text = "") => text.split(/[\s,]+/).filter(Boolean);
  return {
    execTimeoutMs: number("COPPICE_EXEC_TIMEOUT_MS", defaults.execTimeoutMs, 1),
    execGraceMs: number("COPPICE_EXEC_GRACE_MS", defaults.execGraceMs, 1),
    keepAliveMs: number("COPPICE_KEEPALIVE_MS", defaults.keepAliveMs, 1),
    jobLogBytes: number("COPPICE_JOB_LOG_BYTES", defaults.jobLogBytes, 65_536, 2 ** 40),
    longestChain: number("COPPICE_MAX_LAYERS", 32, 2, 100),
    allowedHosts: list(env.COPPICE_ALLOWED_HOSTS?.toLowerCase()),
    mcpOrigins: list(env.COPPICE_MCP_ALLOWED_ORIGINS ?? env.REACHPAD_MCP_ALLOWED_ORIGINS),
  };
}
