import { Duplex } from "node:stream";
import type { TerminalSize } from "../../contract/gateway.js";
import type { detachCodes } from "../../contract/gateway-terms.js";
import type { Terminal } from "../../sandbox/machine.js";
import { Scrollback } from "./scrollback.js";

const scrollbackBytes = 512 * 1024;

export interface KeepTimes {
  /** How long a shell lasts with nobody attached. */
  keepMs: number;
  /** How long a reader may hold the shell's output up, before it is taken to have gone. */
  stallMs: number;
}

/**
 * One reader's view of a kept shell. Its first chunk is the scrollback, even an empty one. Destroying it detaches.
 * When it is detached against its will, it first emits `lost`, with why.
 */
class Attachment extends Duplex implements Terminal {
  private pass = () => {};

  constructor(private readonly shell: Terminal) {
    super({ readableObjectMode: true, readableHighWaterMark: 16 });
  }

  resize(size: TerminalSize): void {
    this.shell.resize(size);
  }

  override _read(): void {
    this.emit("wanted");
  }

  override _write(data: Buffer, _: BufferEncoding, done: () => void): void {
    // Input waits here, where it goes with this reader. In the shell's queue, one reader after another would pile it up.
    this.pass = () => void this.shell.write(data, () => done());
    if (this.shell.writableNeedDrain) this.shell.once("drain", this.pass);
    else this.pass();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.shell.off("drain", this.pass);
    done(error);
  }
}

/** Reads a shell's output whether or not anyone is attached, and hangs up once nobody has been for long. */
export class KeptShell {
  private readonly scrollback = new Scrollback(scrollbackBytes);
  private reader: Attachment | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly shell: Terminal,
    private readonly times: KeepTimes,
  ) {
    shell.on("data", (chunk: Buffer) => {
      this.scrollback.push(chunk);
      if (this.reader?.push(chunk) !== false) return;
      shell.pause();
      this.after(times.stallMs, () => this.detach("stalled"));
    });
    shell.on("error", () => {}).on("end", () => shell.destroy());
    shell.on("close", () => {
      clearTimeout(this.timer);
      this.reader?.push(null);
    });
    this.detach();
  }

  get isAttached(): boolean {
    return this.reader !== undefined;
  }

  /** Takes the shell from whoever has it. */
  attach(): Attachment {
    this.detach("taken");
    clearTimeout(this.timer);
    const reader = new Attachment(this.shell);
    this.reader = reader;
    reader.on("close", () => this.reader === reader && this.detach());
    reader.on("wanted", () => {
      clearTimeout(this.timer);
      this.shell.resume();
    });
    reader.push(this.scrollback.replay());
    if (this.shell.closed) reader.push(null);
    return reader;
  }

  private detach(why?: keyof typeof detachCodes): void {
    if (why) this.reader?.emit("lost", why);
    this.reader?.destroy();
    this.reader = undefined;
    this.shell.resume();
    this.after(this.times.keepMs, () => this.shell.destroy());
  }

  private after(ms: number, work: () => void): void {
    clearTimeout(this.timer);
    if (!this.shell.destroyed) this.timer = setTimeout(work, ms);
  }
}
