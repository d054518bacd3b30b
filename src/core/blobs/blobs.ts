import { createCipheriv, createDecipheriv, createHash } from "node:crypto";
import { open, rm } from "node:fs/promises";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { randomText } from "../ids.js";
import type { Bucket } from "./bucket.js";

export const blobFolder = "blobs";
const chunkSize = 128 * 1024;
/** A key is used for one blob alone, whose digest is what shows that it is whole. */
const cipher = ["aes-256-ctr", Buffer.alloc(16)] as const;

/** Gzipped bytes in a bucket, each under its SHA-256. */
export class Blobs {
  constructor(
    readonly bucket: Bucket,
    /** A blob's name is known only at its end, so it waits in a file here. */
    private readonly spoolDir: string,
    private readonly folder = blobFolder,
  ) {}

  async put(content: AsyncIterable<Buffer | string>, key?: Buffer): Promise<{ digest: string; bytes: number }> {
    const path = join(this.spoolDir, randomText(14));
    const spool = await open(path, "wx+", 0o600);
    try {
      await rm(path);
      const hash = createHash("sha256");
      const sealing = key ? createCipheriv(cipher[0], key, cipher[1]) : new PassThrough();
      await pipeline(
        Readable.from(content, { objectMode: false }),
        createGzip({ level: 1, chunkSize }),
        sealing,
        async (chunks: AsyncIterable<Buffer>) => {
          for await (const chunk of chunks) {
            hash.update(chunk);
            await spool.appendFile(chunk);
          }
        },
      );
      const [digest, { size: bytes }] = [hash.digest("hex"), await spool.stat()];
      // The AWS SDK takes a stream's length from its start and its end.
      const whole = spool.createReadStream({ start: 0, end: bytes - 1, highWaterMark: chunkSize });
      await this.bucket.put(`${this.folder}/${digest}`, whole);
      return { digest, bytes };
    } finally {
      await spool.close();
    }
  }

  /** It ends well only if every byte was as its name says, so act on none of it for good before that. */
  async *get(digest: string, key?: Buffer): AsyncGenerator<Buffer> {
    const damaged = (why: string) => new Error(`The blob ${digest} ${why}.`);
    const stored = await this.bucket.get(`${this.folder}/${digest}`).catch((error: Error) => {
      throw damaged(`cannot be read (${error.message})`);
    });
    async function* checked() {
      const hash = createHash("sha256");
      for await (const chunk of stored) {
        hash.update(chunk);
        yield chunk;
      }
      if (hash.digest("hex") !== digest) throw damaged("does not match its digest");
    }
    const gunzip = createGunzip({ chunkSize });
    const opening = key ? createDecipheriv(cipher[0], key, cipher[1]) : new PassThrough();
    const piped = pipeline(Readable.from(checked(), { objectMode: false }), opening, gunzip);
    piped.catch(() => {});
    try {
      yield* gunzip;
      await piped;
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      throw code?.startsWith("Z_") ? damaged(`is damaged (${message})`) : error;
    } finally {
      stored.destroy();
    }
  }
}
