import { constants } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import pLimit from "p-limit";

/** A number that only rises. It is written in place, which a full disk allows, and is not flushed: one that lags is safe. */
export class WatermarkFile {
  private readonly inTurn = pLimit(1);

  constructor(private readonly path: string) {}

  async read(): Promise<number> {
    const text = await readFile(this.path, "utf8").catch((error) =>
      error.code === "ENOENT" ? "" : Promise.reject(error),
    );
    // A power cut may leave a new file empty, or full of zero bytes.
    return Number(text) || 0;
  }

  write(mark: number): Promise<void> {
    const flag = constants.O_WRONLY | constants.O_CREAT;
    return this.inTurn(() => writeFile(this.path, `${mark}\n`, { flag, mode: 0o600 }));
  }
}
