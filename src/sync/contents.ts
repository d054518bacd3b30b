import * as fs from "node:fs";
import { piecesOf } from "./look.js";

/** A file's bytes, all at hand, so that writing them never has to wait. */
export interface Content {
  size: number;
  pieces(from: number, to: number): Iterable<Buffer>;
  close(): void;
}

const inMemoryBytes = 8 * 2 ** 20;

/** Collects a content in memory or, if it is large, in a file of `dir` that has no name. */
export function collector(size: number, dir: string): Content & { add(piece: Buffer): void } {
  let filled = 0;
  if (size <= inMemoryBytes) {
    const bytes = Buffer.allocUnsafe(size);
    const add = (piece: Buffer) => {
      filled += piece.copy(bytes, filled);
    };
    return { size, add, pieces: (from, to) => [bytes.subarray(from, to)], close() {} };
  }
  const path = `${dir}/content`;
  const fd = fs.openSync(path, "wx+", 0o600);
  fs.unlinkSync(path);
  const add = (piece: Buffer) => {
    filled = writePieces(fd, [piece], filled);
  };
  return { size, add, pieces: (from, to) => piecesOf(fd, from, to), close: () => fs.closeSync(fd) };
}

/** Gives the position after them. */
export function writePieces(fd: number, pieces: Iterable<Buffer>, start: number): number {
  let at = start;
  for (const piece of pieces)
    for (let done = 0; done < piece.length; ) {
      const count = fs.writeSync(fd, piece, done, piece.length - done, at);
      done += count;
      at += count;
    }
  return at;
}

/** Reads the output of `git cat-file --batch`. */
export class Contents {
  private readonly chunks: AsyncIterator<Buffer>;
  private rest: Buffer = Buffer.alloc(0);

  constructor(
    input: AsyncIterable<Buffer>,
    private readonly dir: string,
  ) {
    this.chunks = input[Symbol.asyncIterator]();
  }

  async next(id: string): Promise<Content> {
    // Each content is followed by a line end.
    while (this.rest.indexOf(10, 1) < 0 && this.rest.length < 200)
      this.rest = Buffer.concat([this.rest, await this.more()]);
    const end = this.rest.indexOf(10, 1);
    const [given, type, size] = this.rest.toString("latin1", 0, Math.max(end, 0)).trim().split(" ");
    if (given !== id || type !== "blob" || !/^\d{1,15}$/.test(size ?? ""))
      throw new Error(`Git lacks the content ${id}.`);
    this.rest = this.rest.subarray(end + 1);
    const content = collector(Number(size), this.dir);
    try {
      for (let lacking = content.size; lacking > 0; ) {
        if (this.rest.length === 0) this.rest = await this.more();
        const piece = this.rest.subarray(0, lacking);
        content.add(piece);
        lacking -= piece.length;
        this.rest = this.rest.subarray(piece.length);
      }
      return content;
    } catch (error) {
      content.close();
      throw error;
    }
  }

  private async more(): Promise<Buffer> {
    const { done, value } = await this.chunks.next();
    if (done) throw new Error("Git's output ended early.");
    return value;
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }
}
