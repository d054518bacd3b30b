export const headers = {
  /** On an exec stream: the job's id, and the two numbers from which a client makes its deadline. */
  execId: "x-coppice-exec-id",
  timeoutMs: "x-coppice-timeout-ms",
  graceMs: "x-coppice-grace-ms",
  snapshotId: "x-coppice-snapshot-id",
  /** On the stream of a job that an idempotency key had started already. */
  replayed: "x-coppice-replayed",
  /** On a request to a link: a script's credential. `Authorization` is left for the app. */
  token: "x-coppice-token",
  /** On an MCP request: the session that it is in. */
  session: "x-revka-session",
  pairingCode: "x-pairing-code",
} as const;
