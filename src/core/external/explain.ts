import { stripVTControlCharacters } from "node:util";
import { ProtocolError, SdkHttpError, SseError } from "@modelcontextprotocol/client";
import { textEnd, textStart } from "../../contract/cut.js";
import type { Mask } from "./masking.js";

const excerptLength = 2000;

/** Why a connection failed or ended, with no secret in it. */
export class Trouble extends Error {
  constructor(
    reason: string,
    /** The end of what a stdio server printed. */
    readonly printed = "",
  ) {
    super(reason);
  }

  get full(): string {
    return this.printed ? `${this.message}\n${this.printed}` : this.message;
  }
}

export function statusOf(error: unknown): number | undefined {
  if (error instanceof SdkHttpError) return error.status;
  return error instanceof SseError ? error.code : undefined;
}

const advice: Record<number, string> = {
  401: "Check its Authorization header",
  403: "Check its Authorization header",
  404: "Check the URL's path, and whether the transport is http or sse",
  405: "Check whether the transport is http or sse",
};

/** Masks before it cuts, since half a secret would pass the mask. */
export function explain(error: unknown, mask: Mask, printed: Record<string, string> = {}): Trouble {
  const clean = (text: string) => mask(stripVTControlCharacters(mask(text))).trim();
  const quote = (text: string) => textStart(clean(text), excerptLength);
  const excerpts = Object.entries(printed)
    .filter(([, text]) => text.trim())
    .map(([stream, text]) => `${stream}: ${textEnd(clean(text), excerptLength)}`);
  return new Trouble(reasonOf(error as Error, quote), excerpts.join("\n"));
}

function reasonOf(error: Error, quote: Mask): string {
  if (error instanceof Trouble) return error.message;
  if (error instanceof ProtocolError) return `the server answered with error ${error.code}: ${quote(error.message)}`;
  const status = statusOf(error);
  if (status) {
    const said = quote(error.message.replace(/^(Error POSTing to endpoint|SSE error): /, ""));
    return [`the server answered HTTP ${status}`, advice[status], said].filter(Boolean).join(". ");
  }
  // `fetch` says only "fetch failed".
  const cause = error.cause as NodeJS.ErrnoException | undefined;
  return quote(cause ? `${error.message}: ${cause.message || cause.code}` : String(error.message));
}
