import { defaults } from "../../contract/limits.js";
import type { Environment } from "../../contract/settings.js";
import { type ConfigFile, checkKeys, findConfigFile } from "./config-file.js";
import { fleetSettings } from "./fleet.js";
import { handedOn } from "./handed-on.js";
import { checkTogether, type Flags, listeningSettings } from "./listening.js";
import { planSettings } from "./plans.js";
import { reachSettings } from "./reach.js";
import { keyOf, type Reader, readerOf } from "./reader.js";
import { signInSettings } from "./sign-in.js";
import { storageSettings } from "./storage.js";
import { watchingSettings } from "./watching.js";

export type Settings = ReturnType<typeof readSettings>;

/** The variable of every setting. */
export function settingNames(): string[] {
  const read = readerOf({});
  everySetting(read, {}, {});
  return [...read.names];
}

export async function loadSettings(env: Environment, flags: Flags & { config?: string | undefined } = {}) {
  return readSettings(env, await findConfigFile(env, flags.config), flags);
}

/** A flag wins over a variable, and a variable over the file. */
export function readSettings(env: Environment, file?: ConfigFile, flags: Flags = {}) {
  // First, since a misspelt key is the likely cause of any other complaint.
  if (file) checkKeys(file, settingNames().map(keyOf));
  const settings = everySetting(readerOf(env, file), env, flags);
  checkTogether(settings.listening, settings.reach);
  return { ...settings, configFile: file?.path };
}

function everySetting(read: Reader, env: Environment, flags: Flags) {
  const { number, seconds, list, path } = read;
  const reach = reachSettings(read);
  const origins = list("COPPICE_MCP_ALLOWED_ORIGINS");
  const hasOrigins = origins.length > 0 || env.COPPICE_MCP_ALLOWED_ORIGINS !== undefined;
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
    storage: storageSettings(read),
    fleet: fleetSettings(read),
    signIn: signInSettings(read),
    serviceWaitMs: seconds("COPPICE_SERVICE_WAIT_SECS", 60_000),
    reach,
    listening: listeningSettings(read, flags),
    watching: watchingSettings(read, reach.publicUrl !== undefined),
    /** The server's own variables, with those that the file stands in for. */
    environment: { ...env, ...handedOn(read) },
    mcpOrigins: (hasOrigins ? origins : list("REACHPAD_MCP_ALLOWED_ORIGINS")).map((origin) =>
      origin.toLowerCase().replace(/\/$/, ""),
    ),
    discoveryFile: path("COPPICE_DISCOVERY_FILE"),
    secretsKeyFile: path("COPPICE_SECRETS_KEY_FILE"),
    crashFile: path("COPPICE_TEST_CRASH_FILE"),
    gatewayMs: seconds("COPPICE_GATEWAY_TIMEOUT_SECS", seconds("REVKA_GATEWAY_TIMEOUT_SECS", 30_000)),
    gatewayCallMs: seconds("COPPICE_GATEWAY_CALL_TIMEOUT_SECS", 120_000),
    sessions: {
      idleMs: seconds("COPPICE_SESSION_IDLE_SECS", 3_600_000),
      perAccount: number("COPPICE_MAX_SESSIONS", 1000, 1, 1_000_000),
    },
    terminals: {
      keepMs: seconds("COPPICE_TERMINAL_KEEP_SECS", 3_600_000),
      stallMs: seconds("COPPICE_TERMINAL_STALL_SECS", 30_000),
    },
    pairing: {
      codeMs: seconds("COPPICE_PAIRING_CODE_SECS", 600_000),
      lockoutMs: seconds("COPPICE_PAIRING_LOCKOUT_SECS", 300_000),
    },
  };
}
