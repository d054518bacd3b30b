import { closeSync, constants, fchownSync, readSync, writeSync } from "node:fs";
import type { SocketConstructorOpts } from "node:net";
import { Duplex } from "node:stream";
import { ReadStream } from "node:tty";
import type { TerminalSize } from "../../contract/gateway.js";
import type { Container } from "../linux/container.js";
import { bind, errorCode, O_CLOEXEC } from "../linux/libc.js";
import type { Terminal } from "../machine.js";

const ioctl = bind<[number, number, Int32Array | Uint16Array]>("ioctl", ["int", "ulong", "void *"]);
const ioctlWithFlags = bind<[number, number, number]>("ioctl", ["int", "ulong", "long"]);
const TIOCSWINSZ = 0x5414;
const TIOCGPTN = 0x80045430;
const TIOCSPTLCK = 0x40045431;
const TIOCGPTPEER = 0x5441;
const flags = constants.O_RDWR | constants.O_NOCTTY | constants.O_NONBLOCK | O_CLOEXEC;

const buffer = Buffer.allocUnsafe(65_536);
/** More than the kernel holds for a terminal. */
const lastBytes = 256 * 1024;
const retryMs = 5;

/** The outer end of a terminal in a guest's own /dev/pts. Destroying it hangs the terminal up. */
export class Pty extends Duplex implements Terminal {
  /** The inner end, as the guest names it. */
  readonly path: string;
  private readonly outer: number;
  /** Held open, since reading the outer end fails while nothing has this one. */
  private readonly inner: number;
  private readonly reader: ReadStream;
  private finished = false;

  constructor(container: Container, owner: number, size: TerminalSize) {
    super();
    // /dev and /dev/pts are mount points, so the guest cannot put anything else at this path.
    this.outer = container.open("/dev/pts/ptmx", flags);
    const number = new Int32Array(1);
    ioctl(this.outer, TIOCSPTLCK, number);
    ioctl(this.outer, TIOCGPTN, number);
    this.path = `/dev/pts/${number[0]}`;
    this.inner = ioctlWithFlags(this.outer, TIOCGPTPEER, flags);
    fchownSync(this.inner, owner, owner);
    this.resize(size);
    const onread = { buffer, callback: (length: number) => this.push(Buffer.from(buffer.subarray(0, length))) };
    this.reader = new ReadStream(this.outer, { onread } as SocketConstructorOpts).on("error", () => this.destroy());
  }

  resize({ cols, rows }: TerminalSize): void {
    if (!this.destroyed) ioctl(this.outer, TIOCSWINSZ, Uint16Array.of(rows, cols, 0, 0));
  }

  /** Delivers what was printed and ends the output, though background processes may still have the terminal. */
  finish(): void {
    if (this.destroyed || this.finished) return;
    this.finished = true;
    this.reader.pause();
    try {
      for (let total = 0, length = 1; length > 0 && total < lastBytes; total += length) {
        length = readSync(this.outer, buffer);
        this.push(Buffer.from(buffer.subarray(0, length)));
      }
    } catch {
      // EAGAIN: there is no more.
    }
    this.push(null);
  }

  override _read(): void {
    if (!this.finished) this.reader.resume();
  }

  /** libuv writes to the outer end of a terminal synchronously: a guest that did not read would stop the server. */
  override _write(data: Buffer, encoding: BufferEncoding, done: (error?: Error) => void): void {
    if (this.destroyed) return void done();
    let written = 0;
    try {
      written = writeSync(this.outer, data);
    } catch (error) {
      if (errorCode(error) !== "EAGAIN") return void done(error as Error);
    }
    if (written === data.length) done();
    else setTimeout(() => this._write(data.subarray(written), encoding, done), written > 0 ? 0 : retryMs);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    closeSync(this.inner);
    this.reader.destroy();
    done(error);
  }
}
