import type { Caller } from "./caller.js";

/** One POST that has been let in. */
export interface Exchange {
  request: Request;
  /** The request's JSON: a message or a batch, not yet known to be valid. */
  body: unknown;
  caller: Caller;
  /** Names a call by its id, within the request's credential and session. */
  nameOf(id: unknown): string;
}
