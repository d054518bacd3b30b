import { textStart } from "../../../contract/cut.js";
import { refusal } from "../../../contract/errors.js";
import { block, checksumOf, type Extent, fields, mostExtents, padded, type TarEntry, typeFlags } from "./tar.js";

const longestRecords = 65_536;
const types = new Map(Object.entries(typeFlags).map(([type, flag]) => [flag as string, type as TarEntry["type"]]));

export function badArchive(why: string, path?: string) {
  const name = path === undefined ? "" : ` ${JSON.stringify(textStart(Buffer.from(path, "latin1").toString(), 200))}`;
  return refusal("export_damaged", { detail: `${name ? `The entry${name}` : "The archive of its files"} ${why}.` });
}

/** Reads an archive that may be hostile, holding little of it at a time. */
export class TarReader {
  private held: Buffer = Buffer.alloc(0);
  private position = 0;

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  /** Read an entry's extents before asking for the next. Undefined once the source itself has ended well. */
  async next(): Promise<TarEntry | undefined> {
    await this.toBoundary();
    const first = await this.text(block);
    if (/^\0+$/.test(first)) {
      while (!(await this.chunks.next()).done);
      return undefined;
    }
    let header = parseHeader(first);
    let records = new Map<string, string>();
    if (header.text("type") === "x") {
      if (header.number("size") > longestRecords) throw badArchive("has an oversized header");
      records = parseRecords(await this.text(header.number("size")));
      await this.toBoundary();
      header = parseHeader(await this.text(block));
    }
    const { text, number } = header;
    const whole = (key: "size" | "uid" | "gid") => (records.has(key) ? wholeNumber(records.get(key)) : number(key));
    const sparseName = records.get("GNU.sparse.name");
    const path = sparseName ?? records.get("path") ?? [text("prefix"), text("path")].filter(Boolean).join("/");
    const type = types.get(text("type"));
    if (!type) throw badArchive("is a device, or of some other kind that a workspace cannot hold", path);
    const stored = whole("size");
    if (type !== "file" && (stored > 0 || sparseName)) throw badArchive("has content, and is no file", path);
    const size = sparseName ? wholeNumber(records.get("GNU.sparse.realsize")) : stored;
    return {
      path,
      type,
      size,
      mode: number("mode") & 0o7777,
      uid: whole("uid"),
      gid: whole("gid"),
      mtimeNs: nanoseconds(records.get("mtime") ?? String(number("mtime"))),
      target: records.get("linkpath") ?? text("linkpath"),
      comment: records.get("comment") ?? "",
      extents: sparseName ? await this.sparseMap(stored, size) : [[0, size]],
    };
  }

  /** At least one byte, and at most `most`. */
  async some(most: number): Promise<Buffer> {
    while (this.held.length === 0) {
      const { done, value } = await this.chunks.next();
      if (done) throw badArchive("ends early");
      this.held = value;
    }
    const piece = this.held.subarray(0, most);
    this.held = this.held.subarray(piece.length);
    this.position += piece.length;
    return piece;
  }

  private async text(length: number): Promise<string> {
    let text = "";
    while (text.length < length) text += (await this.some(length - text.length)).toString("latin1");
    return text;
  }

  private toBoundary(): Promise<string> {
    return this.text(padded(this.position) - this.position);
  }

  private async sparseMap(stored: number, size: number): Promise<Extent[]> {
    const end = this.position + stored;
    let text = "";
    const number = async () => {
      if (!text.includes("\n")) text += await this.text(block);
      const line = text.slice(0, text.indexOf("\n") + 1);
      text = text.slice(line.length);
      return wholeNumber(line.slice(0, -1));
    };
    const count = await number();
    const extents: Extent[] = [];
    while (extents.length < Math.min(count, mostExtents + 1)) extents.push([await number(), await number()]);
    const total = extents.reduce((sum, [, length]) => sum + length, 0);
    const isSound = extents.length === count && extents.every(([offset, length]) => offset + length <= size);
    if (!isSound || this.position + total !== end) throw badArchive("has a wrong map of a sparse file");
    return extents;
  }
}

function parseHeader(header: string) {
  const text = (field: keyof typeof fields) => {
    const [start, length] = fields[field];
    return header.slice(start, start + length).split("\0", 1)[0] as string;
  };
  const number = (field: keyof typeof fields) => {
    if (!/^ *[0-7]+ *$/.test(text(field))) throw badArchive("has a broken header");
    return Number.parseInt(text(field), 8);
  };
  if (number("checksum") !== checksumOf(Buffer.from(header, "latin1"))) throw badArchive("has a broken header");
  return { text, number };
}

function parseRecords(text: string): Map<string, string> {
  const records = new Map<string, string>();
  for (let rest = text; rest; ) {
    const length = wholeNumber(rest.slice(0, rest.indexOf(" ")));
    const [, key, value] = /^\d+ ([^=]+)=(.*)\n$/s.exec(rest.slice(0, length)) ?? [];
    if (key === undefined || value === undefined) throw badArchive("has a broken header");
    records.set(key, value);
    rest = rest.slice(length);
  }
  return records;
}

function wholeNumber(text = ""): number {
  if (!/^\d{1,15}$/.test(text)) throw badArchive("has a broken number");
  return Number(text);
}

function nanoseconds(decimal: string): bigint {
  const [, seconds, fraction = ""] = /^(-?\d{1,18})(?:\.(\d*))?$/.exec(decimal) ?? [];
  if (seconds === undefined) throw badArchive("has a broken time");
  return BigInt(seconds + fraction.padEnd(9, "0").slice(0, 9));
}
