import type { Writable } from "node:stream";
import type { Progress } from "./progress.js";
import { jsonLine, printable, table } from "./text.js";

/** Results go to standard output, as text or as one line of JSON. All else goes to standard error. */
export class Output {
  json = false;

  constructor(
    private readonly stdout: Writable,
    private readonly stderr: Writable,
    private readonly progress: Progress,
  ) {
    // A reader that has left, as `head` does, is no fault. Each write learns of its own failure.
    for (const stream of [stdout, stderr]) stream.on("error", () => {});
  }

  /** The command's answer: `value` with `--json`, and otherwise `text`. */
  result(value: unknown, text: string): void {
    const line = this.json ? jsonLine(value) : printable(text);
    if (!line) return;
    this.write(1, `${line}\n`).catch((error: NodeJS.ErrnoException) => {
      if (error.code === "EPIPE") return;
      this.error(`Cannot write the result (${error.message}).`);
      process.once("exit", () => {
        process.exitCode ||= 1;
      });
    });
  }

  /** An answer whose text is a table. With no rows there is only the remark `ifEmpty`. */
  list(value: unknown, heading: string[], rows: string[][], ifEmpty: string): void {
    this.result(value, rows.length ? table([heading, ...rows]) : "");
    if (!rows.length) this.note(ifEmpty);
  }

  /** A remark for a person, which `--json` leaves out. */
  note(text: string): void {
    if (!this.json) this.toStderr(text);
  }

  error(text: string): void {
    this.toStderr(`coppice: ${text}`);
  }

  /** Passes data on unchanged, and resolves once it has left this process. */
  write(fd: 1 | 2, data: Uint8Array | string): Promise<void> {
    this.progress.stop();
    return new Promise((resolve, reject) => {
      (fd === 1 ? this.stdout : this.stderr).write(data, (error) => (error ? reject(error) : resolve()));
    });
  }

  private toStderr(text: string): void {
    this.write(2, `${printable(text).trimEnd()}\n`).catch(() => {});
  }
}
