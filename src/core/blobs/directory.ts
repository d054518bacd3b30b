import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { randomText } from "../ids.js";
import type { Bucket } from "./bucket.js";

/** The directory must be there: a mount that is missing must not pass for an empty one. */
export function directoryBucket(dir: string): Bucket {
  return {
    async put(key, body) {
      const file = join(dir, key);
      await mkdir(dirname(file), 0o700).catch((error) => (error.code === "EEXIST" ? undefined : Promise.reject(error)));
      const unfinished = `${file}.${randomText(8)}.part`;
      try {
        await pipeline(body, createWriteStream(unfinished, { mode: 0o600, flush: true }));
        await rename(unfinished, file);
      } finally {
        await rm(unfinished, { force: true });
      }
      const folder = await open(dirname(file));
      await folder.sync().finally(() => folder.close());
    },
    get: async (key) => createReadStream("", { fd: await open(join(dir, key)) }),
    async list(folder) {
      const names = (await readdir(dir)).includes(folder) ? await readdir(join(dir, folder)) : [];
      const stats = await Promise.all(names.map((name) => stat(join(dir, folder, name))));
      return stats.map(({ size, mtimeMs }, index) => ({
        name: names[index] as string,
        bytes: size,
        modifiedMs: mtimeMs,
      }));
    },
    remove: (key) => rm(join(dir, key), { force: true }),
  };
}
