import { stripVTControlCharacters } from "node:util";

export { shorten } from "../contract/cut.js";

const escapes: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const spell = (character: string) =>
  escapes[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Text that can neither move a terminal's cursor nor reorder a line: such characters are spelt out. */
export function oneLine(text: string): string {
  // Compiling the other pattern takes a fiftieth of a short command's time.
  if (/^[ -~]*$/.test(text)) return text;
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, spell);
}

/** The same for text of several lines, such as what git said. Its colours are dropped. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\n\t]+/g, oneLine);
}

/** One line of JSON. `JSON.stringify` alone lets DEL and the C1 controls through, which some terminals obey. */
export function jsonLine(value: unknown): string {
  return oneLine(JSON.stringify(value));
}

/** Rows in aligned columns. */
export function table(rows: string[][]): string {
  const cells = rows.map((row) => row.map(oneLine));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return cells.map((row) => line(row).trimEnd()).join("\n");
}
