import { readSync } from "node:fs";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { bind, errorCode } from "../linux/libc.js";
import { makePipe } from "../linux/pipe.js";

const splice = bind<[number, null, number, null, number, number]>(
  "splice",
  ["int", "void *", "int", "void *", "size_t", "uint"],
  "long",
);
const fcntl = bind<[number, number, number]>("fcntl", ["int", "int", "int"]);
const [SPLICE_F_NONBLOCK, F_SETPIPE_SZ] = [2, 1031];

/** A read of this much suggests that more is waiting. */
const BULK_BYTES = 32 * 1024;
const STEP_BYTES = 256 * 1024;
/** The event loop stands still meanwhile, for about a millisecond. */
const TURN_BYTES = 4 * 1024 * 1024;

/** Shared by every connection, and empty between calls. */
let pipe: ReturnType<typeof makePipe> | undefined;
const unseen = new WeakMap<Socket, { read: number; written: number }>();

/** What took the shortcut, and is missing from the socket's own counters. */
export const bytesUnseen = (socket: Socket) => unseen.get(socket) ?? { read: 0, written: 0 };

export const isPlain = (socket: Socket) => !(socket instanceof TLSSocket);

const descriptorOf = (socket: Socket) =>
  (isPlain(socket) && (socket as { _handle?: { fd?: number } })._handle?.fd) || -1;

/**
 * Has the kernel move what waits at `from` on to `to`, up to `most` bytes, without a copy into this process. Call it
 * just after passing on a chunk of `lastRead` bytes. It never waits: ends and backpressure are left to the streams.
 * @returns how many bytes it took.
 */
export function shortcut(from: Socket, to: Socket, lastRead: number, most = TURN_BYTES): number {
  const [source, sink] = [descriptorOf(from), descriptorOf(to)];
  // Bytes that Node still holds would be overtaken.
  if (lastRead < BULK_BYTES || source < 0 || sink < 0 || from.readableLength > 0 || !to.writable) return 0;
  const limit = Math.min(most, TURN_BYTES);
  let [read, written] = [0, 0];
  while (read < limit && to.writableLength === 0 && !to.destroyed) {
    pipe ??= widePipe();
    const taken = move(source, pipe.write, Math.min(STEP_BYTES, limit - read), from);
    if (taken === 0) break;
    const sent = move(pipe.read, sink, taken, to);
    read += taken;
    written += sent;
    if (sent === taken) continue;
    const rest = Buffer.allocUnsafe(taken - sent);
    readSync(pipe.read, rest);
    to.write(rest);
    break;
  }
  unseen.set(from, { ...bytesUnseen(from), read: bytesUnseen(from).read + read });
  unseen.set(to, { ...bytesUnseen(to), written: bytesUnseen(to).written + written });
  return read;
}

function move(source: number, sink: number, bytes: number, socket: Socket): number {
  try {
    return splice(source, null, sink, null, bytes, SPLICE_F_NONBLOCK);
  } catch (error) {
    // The kernel reports a reset once. Node would take what follows for a clean end.
    if (errorCode(error) !== "EAGAIN") socket.destroy(error as Error);
    return 0;
  }
}

function widePipe() {
  const made = makePipe();
  try {
    fcntl(made.write, F_SETPIPE_SZ, STEP_BYTES);
  } catch {
    // A user who is over the limit on pipes keeps the default size, which is only slower.
  }
  return made;
}
