import {
  closeSync,
  existsSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
  writevSync,
} from "node:fs";
import { join } from "node:path";
import type { Outcome } from "../../contract/jobs.js";

// A job's log is a directory of segments, named 0, 1, 2 and so on. Each holds whole frames: the descriptor in one
// byte, the length in four (big-endian), then the data. `outcome.json` appears when the job has ended.
export const headerBytes = 5;
export const largestFrame = 65_536;
export const outcomeName = "outcome.json";
const segmentsKept = 16;

/** False when it should be tried again, as on a full disk. */
export function saveOutcome(dir: string, outcome: Outcome): boolean {
  try {
    writeFileSync(join(dir, "outcome.tmp"), JSON.stringify(outcome));
    renameSync(join(dir, "outcome.tmp"), join(dir, outcomeName));
    return true;
  } catch {
    return !existsSync(dir);
  }
}

/** Keeps the first segment and the newest ones, since a long log's start and end are what people read. */
export class JobLog {
  /** The oldest segment that a reader still needs. */
  held: number | null = null;
  private readonly segmentBytes: number;
  private newest = 0;
  private oldest = 1;
  private fd: number | undefined;
  private size = 0;
  private failed = false;

  constructor(
    private readonly dir: string,
    capBytes: number,
  ) {
    this.segmentBytes = Math.ceil(capBytes / segmentsKept);
    mkdirSync(dir, { mode: 0o700 });
  }

  get isEmpty(): boolean {
    return this.newest === 0 && this.size === 0;
  }

  append(fd: 1 | 2, data: Uint8Array): void {
    for (let at = 0; at < data.length; at += largestFrame) this.writeFrame(fd, data.subarray(at, at + largestFrame));
  }

  /** Skips a segment, which a reader takes for one that was dropped. */
  leaveGap(): void {
    this.newest++;
    this.size = this.segmentBytes;
  }

  private writeFrame(fd: 1 | 2, data: Uint8Array): void {
    const header = Buffer.allocUnsafe(headerBytes);
    header.writeUInt32BE(data.length, header.writeUInt8(fd));
    try {
      if (this.size >= this.segmentBytes) {
        const next = openSync(join(this.dir, String(this.newest + 1)), "a", 0o600);
        this.closeSegment();
        [this.fd, this.size] = [next, 0];
        this.newest++;
      }
      this.fd ??= openSync(join(this.dir, "0"), "a", 0o600);
      if (writevSync(this.fd, [header, data]) < headerBytes + data.length) throw new Error("short write");
      this.size += headerBytes + data.length;
    } catch {
      // A full disk costs this piece of output, not the job.
      this.failed = true;
      if (this.fd !== undefined) ftruncateSync(this.fd, this.size);
    }
  }

  /** Drops what is over the cap. False when a reader still needs it, so that no more should be written. */
  trim(): boolean {
    for (; this.newest - this.oldest >= segmentsKept - 1; this.oldest++) {
      if (this.held !== null && this.held <= this.oldest) return false;
      rmSync(join(this.dir, String(this.oldest)), { force: true });
    }
    return true;
  }

  finish(ending: Omit<Outcome, "truncated">): Outcome {
    this.closeSegment();
    const outcome = { ...ending, truncated: this.failed };
    saveOutcome(this.dir, outcome);
    return outcome;
  }

  private closeSegment(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }
}
