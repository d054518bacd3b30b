import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { isPlain, shortcut } from "./shortcut.js";

/** From here, the shortcut saves more than a new connection costs. */
const LARGE_BYTES = 8 * 1024 * 1024;

/** The length of a body that `passLargeBody` should take; otherwise 0. */
export function largeLength({ headers, complete, socket }: IncomingMessage): number {
  const length = Number(headers["content-length"]);
  return length >= LARGE_BYTES && !complete && !headers["transfer-encoding"] && isPlain(socket) ? length : 0;
}

/** Passes a body on from its socket. That goes behind the HTTP parser's back, so the connection cannot be used again. */
export function passLargeBody(answer: IncomingMessage, response: ServerResponse, guest: Socket): Promise<void> {
  const from = answer.socket;
  let left = largeLength(answer);
  from.removeAllListeners("data");
  response.flushHeaders();
  const parsed: Buffer[] = [];
  while (answer.readableLength > 0) parsed.push(answer.read());
  return new Promise((resolve, reject) => {
    const resume = () => from.resume();
    const pass = (chunk: Buffer) => {
      guest.write(chunk.subarray(0, left));
      left -= Math.min(left, chunk.length);
      left -= shortcut(from, guest, chunk.length, left);
      if (left === 0) {
        from.off("data", pass);
        guest.off("drain", resume);
        resolve();
      } else if (guest.writableNeedDrain) from.pause();
    };
    guest.on("drain", resume);
    from.on("data", pass).once("close", () => reject(Object.assign(new Error("cut"), { code: "ECONNRESET" })));
    answer.on("error", () => {});
    resume();
    pass(Buffer.concat(parsed));
  });
}
