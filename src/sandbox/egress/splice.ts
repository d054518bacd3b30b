import type { Socket } from "node:net";
import type { Transform } from "node:stream";
import { TLSSocket } from "node:tls";
import { shortcut } from "./shortcut.js";

/** Joins two sockets. The end of one direction leaves the other open, and a broken side breaks the other. */
export function splice(one: Socket, other: Socket, fromOther?: Transform): void {
  pour(one, other);
  pour(other, one, fromOther);
}

function pour(from: Socket, to: Socket, through?: Transform): void {
  const closed = () => {
    if (!from.readableEnded || !from.writableFinished) reset(to);
  };
  from.allowHalfOpen = true;
  (through ? from.pipe(through).on("error", () => reset(to)) : from).pipe(to);
  if (!through) from.on("data", (chunk: Buffer) => shortcut(from, to, chunk.length));
  if (from.destroyed) closed();
  else from.once("close", closed);
}

/** Closes so that the peer sees a failure, and does not take a cut stream for a whole one. */
export function reset(socket: Socket): void {
  // Node can reset plain TCP only, and libuv will not while a shutdown is under way.
  const canReset = socket.writable && socket.remoteFamily && !(socket instanceof TLSSocket);
  if (canReset) socket.resetAndDestroy();
  else socket.destroy();
}
