import { Tail } from "./tail.js";

// Tools have arguments called `count`.
export { count as counted } from "../contract/wording.js";

/** Clients cut longer results themselves, without saying so. */
const resultBytes = 10 * 1024;

/** What a result's one long list may take, leaving room for the words round it. */
export const listBytes = 9000;

/** The first items whose lines fit in `bytes`, and the rest. */
export function fitLines<Item>(items: Item[], line: (item: Item) => string, bytes = listBytes) {
  const lines: string[] = [];
  let room = bytes;
  for (const item of items) {
    const text = line(item);
    room -= Buffer.byteLength(text) + 1;
    if (room < 0) break;
    lines.push(text);
  }
  return { lines, leftOut: items.slice(lines.length) };
}

/** The longest start of `text` that fits in `bytes`. */
function head(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

export function clip(text: string, bytes: number): string {
  return Buffer.byteLength(text) <= bytes ? text : `${head(text, bytes - 3)}...`;
}

/**
 * Keeps any text under the limit. Both ends stay, since a refusal has its code first and its remedy last. Half of a
 * character, which JSON lets a client send and a row keep, is replaced: models' APIs refuse it.
 */
export function fitResult(given: string): string {
  const text = Buffer.from(given).toString();
  if (Buffer.byteLength(text) < resultBytes) return text;
  const start = head(text, 6000);
  const tail = new Tail();
  tail.push(Buffer.from(text.slice(start.length)));
  const end = tail.read();
  return `${start}\n[${end.dropped} bytes left out]\n${end.text}`;
}

/** Such as "3 running, 120 paused". */
export function countByState(workspaces: { state: string }[]): string {
  const counts = new Map<string, number>();
  for (const { state } of workspaces) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].map(([state, count]) => `${count} ${state}`).join(", ");
}
