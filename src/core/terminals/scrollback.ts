import { bytesStart } from "../../contract/cut.js";

/** Cursor keys, the cursor, mouse and focus reports, the alternate screen, and bracketed paste. */
const lastingModes = new Set(["1", "25", "1000", "1002", "1003", "1004", "1006", "1049", "2004"]);
const [newline, esc] = [0x0a, 0x1b];
// biome-ignore lint/suspicious/noControlCharactersInRegex: it finds escape sequences
const modeChange = /\x1b\[\?([\d;]{1,64})([hl])/g;
/** How far a cut moves to fall between two lines, or before an escape sequence. */
const reach = 4096;

/** The end of a terminal's output: up to `bytes` of it, and once there was more, about half of that at least. */
export class Scrollback {
  private readonly buffer: Buffer;
  private length = 0;
  /** As the output that was dropped left them. A full-screen program sets them once, as it starts. */
  private readonly modes = new Map<string, string>();

  constructor(bytes: number) {
    this.buffer = Buffer.alloc(bytes);
  }

  push(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; ) {
      if (this.length === this.buffer.length) this.dropHalf();
      const copied = chunk.copy(this.buffer, this.length, at);
      this.length += copied;
      at += copied;
    }
  }

  /** What brings an empty terminal to the present screen. */
  replay(): Buffer {
    const modes = [...this.modes].map(([mode, state]) => `\x1b[?${mode}${state}`).join("");
    return Buffer.concat([Buffer.from(modes), this.buffer.subarray(0, this.length)]);
  }

  private dropHalf(): void {
    const half = bytesStart(this.buffer, this.length >> 1).length;
    const ahead = this.buffer.subarray(half, half + reach);
    const cut = half + (ahead.indexOf(newline) + 1 || Math.max(ahead.indexOf(esc), 0));
    for (const [, modes = "", state = ""] of this.buffer.toString("latin1", 0, cut).matchAll(modeChange)) {
      for (const mode of modes.split(";")) if (lastingModes.has(mode)) this.modes.set(mode, state);
    }
    this.buffer.copyWithin(0, cut);
    this.length -= cut;
  }
}
