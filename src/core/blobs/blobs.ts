import { createDecipheriv, createHash } from "node:crypto";
import { open, rm } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { randomText } from "../ids.js";
import type { Bucket } from "./bucket.js";
import { decrypted, encrypted, NotAuthentic } from "./encryption.js";

export const blobFolder = "blobs";
const chunkSize = 128 * 1024;

type Chunks = AsyncIterable<Buffer>;

/** Gzipped and encrypted bytes in a bucket, each under the SHA-256 of what is stored. Keys are given in hex. */
export class Blobs {
  constructor(
    readonly bucket: Bucket,
    /** A blob's name is known only at its end, so it waits in a file here. */
    private readonly spoolDir: string,
    private readonly folder = blobFolder,
  ) {}

  /** With no key, it is stored in the clear. */
  async put(
    content: AsyncIterable<Buffer | string>,
    key: string | undefined,
  ): Promise<{ digest: string; bytes: number }> {
    const path = join(this.spoolDir, randomText(14));
    const spool = await open(path, "wx+", 0o600);
    try {
      await rm(path);
      const hash = createHash("sha256");
      await pipeline(
        Readable.from(content, { objectMode: false }),
        createGzip({ level: 1, chunkSize }),
        async (chunks: Chunks) => {
          for await (const chunk of key ? encrypted(chunks, Buffer.from(key, "hex")) : chunks) {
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
  get(digest: string, key: string | undefined): AsyncGenerator<Buffer> {
    return this.read(digest, (chunks) => (key ? decrypted(chunks, Buffer.from(key, "hex")) : chunks));
  }

  /** The same for the rows of a backup of format 1, which are under AES-256-CTR. */
  getFormat1Rows(digest: string, key: string): AsyncGenerator<Buffer> {
    return this.read(digest, async function* (chunks) {
      const decipher = createDecipheriv("aes-256-ctr", Buffer.from(key, "hex"), Buffer.alloc(16));
      for await (const chunk of chunks) yield decipher.update(chunk);
    });
  }

  private async *read(digest: string, decrypt: (chunks: Chunks) => Chunks): AsyncGenerator<Buffer> {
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
    const piped = pipeline(Readable.from(decrypt(checked()), { objectMode: false }), gunzip);
    piped.catch(() => {});
    try {
      yield* gunzip;
      await piped;
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      throw code?.startsWith("Z_") || error instanceof NotAuthentic ? damaged(`is damaged (${message})`) : error;
    } finally {
      stored.destroy();
    }
  }
}
