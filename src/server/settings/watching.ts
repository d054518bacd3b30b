import type { Reader } from "./reader.js";

const levels = ["debug", "info", "warn", "error"];

/** A server for a team logs each request. One that a command started on a laptop keeps quiet. */
export function watchingSettings(read: Reader, isPublic: boolean) {
  const logLevel = read.text("COPPICE_LOG_LEVEL")?.toLowerCase() ?? (isPublic ? "info" : "warn");
  if (!levels.includes(logLevel)) throw read.misfit("COPPICE_LOG_LEVEL", `one of ${levels.join(", ")}`);
  const metricsToken = read.text("COPPICE_METRICS_TOKEN");
  if (metricsToken && !/^[!-~]{16,}$/.test(metricsToken)) {
    throw read.misfit("COPPICE_METRICS_TOKEN", "16 characters or more with no spaces, as from `openssl rand -hex 32`");
  }
  return { logLevel, metricsToken };
}
