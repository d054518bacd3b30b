import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { Context } from "hono";
import type { Refusal } from "../../contract/errors.js";

/** What handlers leave on a request, or on an upgraded connection, for its line in the log. */
interface Notes {
  /** The route, where it is not Hono's to tell. Never anything that a client wrote. */
  route?: string;
  context?: Context;
  refusal?: Refusal;
}

const key = Symbol("notes");

export function notesOn(subject: IncomingMessage | Duplex): Notes {
  const holder = subject as { [key]?: Notes };
  holder[key] ??= {};
  return holder[key];
}
