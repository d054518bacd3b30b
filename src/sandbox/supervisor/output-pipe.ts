import { readSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import { makePipe } from "../linux/pipe.js";
import { largestFrame } from "./job-log.js";

/** Every piece is written to its log before the next is read, so all pipes can share one buffer. */
const buffer = Buffer.allocUnsafe(largestFrame);
/** The most that a pipe holds, unless the host's pipe-max-size was raised. */
const largestPipe = 1024 * 1024;

/** One of a job's output streams. A pipe, because `echo x >/dev/stderr` would truncate a file. */
export class OutputPipe {
  /** The guest's end. */
  readonly writeFd: number;
  private readonly readFd: number;
  private readonly socket: Socket;

  constructor(private sink: ((data: Buffer) => void) | undefined) {
    ({ read: this.readFd, write: this.writeFd } = makePipe());
    // With `onread`, Node buffers nothing, so `finish` can read on from exactly where it stopped.
    const onread = { buffer, callback: (length: number) => void this.sink?.(buffer.subarray(0, length)) };
    this.socket = new Socket({ fd: this.readFd, writable: false, onread } as SocketConstructorOpts);
    this.socket.on("error", () => {}).resume();
  }

  setFlowing(flowing: boolean): void {
    if (flowing) this.socket.resume();
    else this.socket.pause();
  }

  /** Delivers what is in the pipe now. What background children write later is read and dropped, so that they live. */
  finish(): void {
    try {
      for (let total = 0, length = 1; length > 0 && total < largestPipe && !this.socket.destroyed; total += length) {
        length = readSync(this.readFd, buffer);
        if (length > 0) this.sink?.(buffer.subarray(0, length));
      }
    } catch {
      // EAGAIN: the pipe is empty, and a child still holds it.
    }
    this.sink = undefined;
    this.socket.resume();
  }
}
