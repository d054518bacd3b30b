/** A file's name need not be UTF-8, so a path inside a tree is a *raw* string, with one character for each byte. */
export const bytesOf = (raw: string) => Buffer.from(raw, "latin1");
export const rawOf = (text: string) => Buffer.from(text).toString("latin1");
export const textOf = (raw: string) => bytesOf(raw).toString();
export const joined = (items: Iterable<string>, end = "\0") => Array.from(items, (item) => item + end).join("");

export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
