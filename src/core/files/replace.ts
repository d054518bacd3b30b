import { fileLimits } from "../../contract/files.js";

/** One character for each byte, so that bytes which are not UTF-8 come through unchanged. */
const bytesOf = (text: string) => Buffer.from(text).toString("latin1");

/**
 * One text's places in a file. Lines are read without their CR, so LF in the text stands for CRLF too, unless the text
 * has a CR of its own.
 */
export class Occurrences {
  /** Those that overlap included. */
  readonly count: number;
  private readonly starts: number[] = [];
  private readonly raw: string;
  private readonly shown: string;
  private readonly sought: string;
  private readonly isLiteral: boolean;

  constructor(file: Buffer, text: string) {
    this.raw = file.toString("latin1");
    this.sought = bytesOf(text);
    this.isLiteral = text.includes("\r");
    this.shown = this.isLiteral ? this.raw : this.raw.replaceAll("\r\n", "\n");
    let count = 0;
    let free = 0;
    findEach(this.shown, this.sought, (start) => {
      count++;
      if (start < free || this.starts.length > fileLimits.replacements) return;
      this.starts.push(start);
      free = start + this.sought.length;
    });
    this.count = count;
  }

  /** How many do not overlap, counted to one past the limit. */
  get replaceable(): number {
    return this.starts.length;
  }

  /** The lines on which the first few start. */
  lines(): number[] {
    let line = 1;
    let at = 0;
    return this.starts.slice(0, 20).map((start) => {
      for (; at < start; at++) if (this.shown[at] === "\n") line++;
      return line;
    });
  }

  /** The file with each replaced. What both texts start and end with is left as it is, with its own line endings. */
  replacedBy(text: string): Buffer {
    const { raw, sought, isLiteral } = this;
    const fresh = bytesOf(text);
    const shorter = Math.min(sought.length, fresh.length);
    let [head, tail] = [0, 0];
    while (head < shorter && sought[head] === fresh[head]) head++;
    while (head + tail < shorter && sought.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
    const middle = fresh.slice(head, fresh.length - tail);
    const withCrlf = isLiteral ? middle : middle.replace(/\r?\n/g, "\r\n");

    let [inRaw, inShown, newline] = [0, 0, -1];
    const lastNewline = raw.lastIndexOf("\n");
    const advanceTo = (position: number) => {
      for (; inShown < position; inShown++)
        inRaw += !isLiteral && raw[inRaw] === "\r" && raw[inRaw + 1] === "\n" ? 2 : 1;
      return inRaw;
    };
    const pieces: string[] = [];
    for (const start of this.starts) {
      pieces.push(raw.slice(inRaw, advanceTo(start + head)));
      // New lines end as the line that they are put in does, or on a last line with no ending, as the one before it.
      if (newline < inRaw) newline = inRaw > lastNewline ? lastNewline : raw.indexOf("\n", inRaw);
      pieces.push(raw[newline - 1] === "\r" ? withCrlf : middle);
      advanceTo(start + sought.length - tail);
    }
    return Buffer.from(pieces.join("") + raw.slice(inRaw), "latin1");
  }
}

/** Knuth-Morris-Pratt. With a long text, `indexOf` can take quadratic time, and would stall the server. */
function findEach(within: string, text: string, found: (start: number) => void): void {
  const fallback = new Int32Array(text.length + 1);
  const extend = (matched: number, code: number) => {
    while (matched > 0 && text.charCodeAt(matched) !== code) matched = fallback[matched] as number;
    return text.charCodeAt(matched) === code ? matched + 1 : 0;
  };
  for (let at = 1; at < text.length; at++) fallback[at + 1] = extend(fallback[at] as number, text.charCodeAt(at));
  for (let at = 0, matched = 0; at < within.length; at++) {
    matched = extend(matched, within.charCodeAt(at));
    if (matched < text.length) continue;
    found(at + 1 - matched);
    matched = fallback[matched] as number;
  }
}
