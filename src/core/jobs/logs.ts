import { StringDecoder } from "node:string_decoder";
import { setImmediate as breathe } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { bytesEnd, textEnd, textStart } from "../../contract/cut.js";
import type { LogLine, LogPage, LogQuery } from "../../contract/jobs.js";
import type { Output, Processes } from "../../sandbox/machine.js";
import { errandPrefix, timeOfId } from "../ids.js";
import type { Db, JobRow } from "../store/schema.js";
import { watermarkOf } from "../store/watermark.js";

/** A longer line is given as several. */
const lineLength = 4096;
/** Enough of a log's end to hold its last line. */
const endBytes = 4096;

/** Jobs' logs, as lines, and for as long as they are kept. */
export class JobLogs {
  constructor(
    private readonly db: Db,
    private readonly processes: Processes,
  ) {}

  /** Takes memory for the lines that it gives, and not for the log. */
  async read(job: JobRow, { from_line = 1, lines: most = 1000, search, fd }: LogQuery): Promise<LogPage> {
    const needle = search?.toLowerCase();
    /** For each stream, the line before, if the next one is the rest of it. */
    const begun = { 1: "", 2: "" };
    const page: LogPage = { lines: [], total_lines: 0, matches: 0, truncated: false };
    const pieces = job.queued ? [] : this.processes.written(job.id);
    for await (const batch of linesOf(pieces)) {
      if (batch === "gap") page.truncated = true;
      else {
        for (const [index, text] of batch.lines.entries()) {
          const n = ++page.total_lines;
          const before = begun[batch.fd];
          begun[batch.fd] = batch.unfinished?.has(index) ? text : "";
          if ((fd && fd !== batch.fd) || n < from_line || (needle && !matches(needle, text, before))) continue;
          page.matches++;
          if (from_line < 0 || page.lines.length < most) page.lines.push({ n, fd: batch.fd, text });
        }
        if (from_line < 0) page.lines = page.lines.slice(from_line);
      }
      await breathe();
    }
    return { ...page, lines: page.lines.slice(0, most) };
  }

  /** The last line that holds anything. A progress bar that is redrawn counts as lines. */
  async lastLine(job: JobRow): Promise<string> {
    let end = Buffer.alloc(0);
    for await (const piece of this.processes.written(job.id, "end")) {
      if (piece !== "gap") end = bytesEnd(Buffer.concat([end, piece.data]), endBytes);
    }
    const lines = stripVTControlCharacters(end.toString()).split(/[\r\n]/);
    return textStart((lines.findLast((line) => line.trim()) ?? "").trim(), 400);
  }

  /** The logs whose jobs have no row. */
  async strays(): Promise<string[]> {
    const logs = (await this.processes.list()).filter((id) => !id.startsWith(errandPrefix));
    const rows = await this.db
      .selectFrom("jobs")
      .select("id")
      .where((row) => row("log_since_ms", "is not", null).or("outcome", "is", null))
      .execute();
    const known = new Set(rows.map(({ id }) => id));
    return logs.filter((id) => !known.has(id));
  }

  /** Deletes them. One that is newer than the database is of no job that was deleted, and is set aside. */
  async sweep(): Promise<void> {
    const mark = await watermarkOf(this.db);
    for (const id of await this.strays())
      await (timeOfId(id) >= mark + 1 ? this.processes.setAside(id) : this.processes.forget(id));
  }

  /** Deletes the logs of jobs that ended before `time`. Their rows, and so their outcomes, stay. */
  async expire(time: number): Promise<void> {
    for (const { id } of await this.db.selectFrom("jobs").select("id").where("log_since_ms", "<", time).execute()) {
      await this.processes.forget(id);
      await this.db.updateTable("jobs").set({ log_since_ms: null }).where("id", "=", id).execute();
    }
  }
}

/** Whether `needle` ends in this line. It may begin in the part `before`, and a change of colour may lie within it. */
function matches(needle: string, line: string, before: string): boolean {
  const endsIn = (text: string, start: string) =>
    (textEnd(start.toLowerCase(), needle.length - 1) + text.toLowerCase()).includes(needle);
  return (
    endsIn(line, before) ||
    (line.includes("\x1b") && endsIn(stripVTControlCharacters(line), stripVTControlCharacters(before)))
  );
}

/** `unfinished` has the indexes of the lines that were cut, and go on in the next. */
async function* linesOf(
  pieces: AsyncIterable<Output> | Output[],
): AsyncGenerator<{ fd: LogLine["fd"]; lines: string[]; unfinished?: Set<number> } | "gap"> {
  const streams = { 1: { decoder: new StringDecoder(), rest: "" }, 2: { decoder: new StringDecoder(), rest: "" } };
  function* flush() {
    for (const fd of [1, 2] as const) {
      const rest = streams[fd].rest + streams[fd].decoder.end();
      streams[fd].rest = "";
      if (rest) yield { fd, lines: [rest] };
    }
  }
  const cut = new RegExp(`[^]{1,${lineLength}}`, "gu");
  for await (const piece of pieces) {
    if (piece === "gap") {
      yield* flush();
      yield piece;
      continue;
    }
    const stream = streams[piece.fd];
    const lines: string[] = [];
    const unfinished = new Set<number>();
    for (const line of (stream.rest + stream.decoder.write(piece.data)).split(/\r?\n/)) {
      if (line.length <= lineLength) lines.push(line);
      else {
        for (const part of line.match(cut) ?? []) unfinished.add(lines.push(part) - 1);
        unfinished.delete(lines.length - 1);
      }
    }
    stream.rest = lines.pop() ?? "";
    yield { fd: piece.fd, lines, unfinished };
  }
  yield* flush();
}
