const KiB = 1024;
const MiB = 1024 * KiB;

export const limits = {
  bodyBytes: MiB,
  /** In a request, or in the manifest of an export, at any depth. */
  jsonValues: 25_000,
  gatewayBodyBytes: 64 * KiB,
  nameLength: 64,
  forksAtOnce: 200,
  jobsInBatch: 500,
  services: 50,
  keptTerminals: 64,
  page: 1000,
  keys: 1000,
  workspacesInKey: 200,
  /** Of a key or a link that expires. */
  lifetimeMs: 3650 * 24 * 3600_000,
  secrets: 1000,
  /** A shorter value would be found by chance in downloads, and be replaced there. */
  shortestBrokered: 8,
  secretBytes: 64 * KiB,
  /** The longest that one request waits for a job. Node's `fetch` gives up after 300 s. */
  waitMs: 240_000,
  /** Linux refuses a longer argument or variable (MAX_ARG_STRLEN, less the closing NUL). */
  argumentBytes: 128 * KiB - 1,
  timeoutMs: 7 * 24 * 3600_000,
} as const;

/** Settings that a server starts with unless told otherwise. Clients take the real ones from the server. */
export const defaults = {
  host: "127.0.0.1",
  port: 7420,
  execTimeoutMs: 600_000,
  /** How long after a command's timeout the server has answered, at the latest. */
  execGraceMs: 150_000,
  keepAliveMs: 15_000,
  jobLogBytes: 64 * MiB,
} as const;

/** A client waits this much longer than the timeout and the grace together, so that the server's answer wins. */
export const clientMarginMs = 15_000;
