import { closeSync, existsSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../linux/libc.js";
import type { Output } from "../machine.js";
import { headerBytes, largestFrame } from "../supervisor/job-log.js";

const scratch = Buffer.allocUnsafe(2 * (headerBytes + largestFrame));

/** Reads a job's log from its start, while it is being written. */
export class LogReader {
  segment = 0;
  private offset = 0;
  private fd: number | undefined;

  constructor(private readonly dir: string) {}

  /** The next few pieces; none when the reader has caught up with the writer. */
  read(): Output[] {
    const pieces = this.readFrames();
    if (pieces.length > 0 || (this.offset === 0 && this.segment === 0)) return pieces;
    const next = this.nextSegment();
    if (next === undefined) return [];
    // The segment may have grown between our read and the writer's move to the next.
    const last = this.readFrames();
    if (last.length > 0) return last;
    const skipped = next > this.segment + 1 || this.fd === undefined;
    this.close();
    [this.segment, this.offset] = [next, 0];
    return skipped ? ["gap"] : this.read();
  }

  newestSegment(): number {
    return Math.max(0, ...this.segments());
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }

  /** None once the log has been deleted. */
  private segments(): number[] {
    try {
      return readdirSync(this.dir).map(Number).filter(Number.isInteger);
    } catch (error) {
      if (errorCode(error) === "ENOENT") return [];
      throw error;
    }
  }

  private nextSegment(): number | undefined {
    if (existsSync(join(this.dir, String(this.segment + 1)))) return this.segment + 1;
    const later = this.segments().filter((segment) => segment > this.segment);
    return later.length > 0 ? Math.min(...later) : undefined;
  }

  private readFrames(): Output[] {
    try {
      this.fd ??= openSync(join(this.dir, String(this.segment)), "r");
    } catch (error) {
      if (errorCode(error) === "ENOENT") return [];
      throw error;
    }
    const length = readSync(this.fd, scratch, 0, scratch.length, this.offset);
    const pieces: Output[] = [];
    let at = 0;
    while (at + headerBytes <= length) {
      const end = at + headerBytes + scratch.readUInt32BE(at + 1);
      if (end > length) break;
      pieces.push({ fd: scratch[at] === 1 ? 1 : 2, data: Buffer.from(scratch.subarray(at + headerBytes, end)) });
      at = end;
    }
    this.offset += at;
    return pieces;
  }
}
