/** No server answered, or the settings name none that may be used. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
}

/** What has the port did not prove that it is the right server, and was sent nothing. */
export class Unproved extends ConnectionError {}

/** A command's stream ended without its last event. The command may have succeeded, failed, or be running still. */
export class OutcomeUnknown extends Error {
  override readonly name = "OutcomeUnknown";

  constructor(
    /** The job to ask for the real outcome; absent when the connection broke before the server named it. */
    readonly execId: string | undefined,
    reason: string,
    options?: ErrorOptions,
  ) {
    super(
      `UNKNOWN: ${reason}. This is neither success nor failure, and no ground for running the command again: ` +
        `it may have finished, or be running still${execId ? `, as job ${execId}` : ""}.`,
      options,
    );
  }
}
