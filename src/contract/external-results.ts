import type { ExternalResult } from "./external.js";

/** What a caller gets when the external server gave no result. */
export function failedCall(text: string): ExternalResult {
  return { content: [{ type: "text", text }], isError: true };
}

export const cancelledCall = () => failedCall("The call was cancelled. What it had done by then stays done.");

export const unknownCall = (reason: string) =>
  failedCall(`UNKNOWN: ${reason}. The tool may or may not have acted: look before you call it again.`);
