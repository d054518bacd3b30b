// Text is cut here and nowhere else. `slice` counts UTF-16 units, so it can leave half of a character, and models' APIs
// refuse a conversation that holds one. A cut between bytes leaves a replacement character that was never written.

const splitsPair = (text: string, at: number) => (text.codePointAt(at - 1) ?? 0) > 0xffff;

/** The longest start of `text`, in whole characters, whose `length` is at most `most`. */
export function textStart(text: string, most: number): string {
  return text.slice(0, splitsPair(text, most) ? most - 1 : most);
}

/** The longest end of `text`, in whole characters, whose `length` is at most `most`. */
export function textEnd(text: string, most: number): string {
  const at = Math.max(text.length - most, 0);
  return text.slice(splitsPair(text, at) ? at + 1 : at);
}

/** `text`, or else its start and an ellipsis, whose `length` is at most `most`. */
export function shorten(text: string, most: number): string {
  return text.length > most ? `${textStart(text, most - 1)}…` : text;
}

/** The nearest place where a UTF-8 character starts. One has four bytes at most, so other data is cut at `at`. */
function boundary(bytes: Uint8Array, at: number, direction: 1 | -1): number {
  const places = [0, 1, 2, 3].map((steps) => at + steps * direction);
  return places.find((place) => place >= 0 && ((bytes[place] ?? 0) & 0xc0) !== 0x80) ?? at;
}

/** The first `most` bytes, less those of a UTF-8 character that goes on after them. */
export function bytesStart<Bytes extends Uint8Array>(bytes: Bytes, most: number): Bytes {
  return bytes.subarray(0, boundary(bytes, most, -1)) as Bytes;
}

/** The last `most` bytes, less those of a UTF-8 character that began before them. */
export function bytesEnd<Bytes extends Uint8Array>(bytes: Bytes, most: number): Bytes {
  return bytes.subarray(boundary(bytes, Math.max(bytes.length - most, 0), 1)) as Bytes;
}
