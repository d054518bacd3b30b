// biome-ignore-all lint/suspicious/noControlCharactersInRegex: these are a terminal's codes

import { textStart } from "../../../src/contract/cut.js";

export interface Line {
  /** As it is shown, and searched. */
  text: string;
  /** The same with its colour codes, those that earlier lines left in force included. */
  coded: string;
}

const lineLength = 4096;
/** A browser lays out nothing taller than about 17 million pixels. */
const mostLines = 500_000;
const mostBytes = 96 * 2 ** 20;
const mostCodes = 16;

const colourCode = /\x1b\[[\d;]*m/g;
const toLineStart = /\r|\x1b\[[01]?G/;
/** Titles and hyperlinks, cursor moves, other escapes, and control characters but the tab. */
const otherCode =
  /\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b\[(?![\d;]*m)[0-?]*[ -/]*[@-~]?|\x1b(?!\[)[ -/]*[0-~]?|[\0-\x08\x0b-\x1a\x1c-\x1f\x7f]/g;

/** The colour codes that are in force after `text`. A code that is given again counts only in its later place. */
function penAfter(pen: string[], text: string): string[] {
  let codes = pen;
  for (const code of text.match(colourCode) ?? []) {
    codes = /^.\[0*m/.test(code) ? [] : [...codes.filter((other) => other !== code), code].slice(-mostCodes);
  }
  return codes;
}

function lineOf(pen: string[], raw: string): Line {
  const kept = raw.replace(otherCode, "");
  return { text: kept.replace(colourCode, ""), coded: pen.join("") + kept };
}

/** One of a job's two outputs. */
class Stream {
  private readonly decoder = new TextDecoder();
  private pen: string[] = [];
  private rest = "";

  constructor(private readonly emit: (line: Line) => void) {}

  write(data: Uint8Array): void {
    const lines = (this.rest + this.decoder.decode(data, { stream: true })).split("\n");
    const last = lines.pop() ?? "";
    for (const line of lines) this.end(this.settle(line));
    this.rest = this.settle(last);
  }

  /** The line that no newline has ended yet. */
  get unfinished(): Line[] {
    const line = lineOf(this.pen, this.rest);
    return line.text ? [line] : [];
  }

  /** Drops what a progress bar has drawn over, and ends lines that are too long. */
  private settle(line: string): string {
    const drafts = line.split(toLineStart);
    let rest = line;
    if (drafts.length > 1) {
      const shown = Math.max(
        drafts.findLastIndex((draft) => lineOf([], draft).text),
        0,
      );
      this.pen = penAfter(this.pen, drafts.slice(0, shown).join(""));
      rest = drafts[shown] + (shown < drafts.length - 1 ? `\r${drafts.slice(shown + 1).join("")}` : "");
    }
    while (rest.length > lineLength) {
      const head = textStart(rest, lineLength).replace(/\x1b[[\d;]{0,40}$/u, "");
      this.end(head);
      rest = rest.slice(head.length);
    }
    return rest;
  }

  private end(raw: string): void {
    this.emit(lineOf(this.pen, raw));
    this.pen = penAfter(this.pen, raw);
  }
}

/** A job's output as the lines that a terminal would leave of it. Of a huge one, the end is kept. */
export class LogText {
  /** How many lines came before the first that is kept. */
  dropped = 0;
  bytes = 0;
  /** The output as it came. */
  readonly pieces: Uint8Array[] = [];
  droppedBytes = 0;
  private ended: Line[] = [];
  private characters = 0;
  private readonly streams = { 1: new Stream((line) => this.add(line)), 2: new Stream((line) => this.add(line)) };

  write(fd: 1 | 2, data: Uint8Array): void {
    this.streams[fd].write(data);
    this.pieces.push(data);
    this.bytes += data.length;
    while (this.bytes - this.droppedBytes > mostBytes) this.droppedBytes += this.pieces.shift()?.length ?? 0;
  }

  lines(): Line[] {
    return this.ended.concat(this.streams[1].unfinished, this.streams[2].unfinished);
  }

  private add(line: Line): void {
    this.characters += line.coded.length;
    if (this.ended.push(line) <= mostLines && this.characters <= mostBytes) return;
    for (const { coded } of this.ended.splice(0, Math.ceil(this.ended.length / 5))) {
      this.characters -= coded.length;
      this.dropped++;
    }
  }
}
