import type { Output, Processes } from "../../sandbox/machine.js";
import { tableNames } from "../store/migrate.js";
import type { Reading, Row } from "../store/store.js";

// Rows and logs are stored as one JSON value a line.
export type RowsLine = [table: string, rows: Row[]];
export type LogLine = [job: string, fd: 1 | 2, base64: string] | [job: string, "gap" | "start"];

/** Where one fleet's layers are, which means nothing in another home. */
const staying = ["stored", "stranded"];

export async function* rowLines({ pages }: Reading): AsyncGenerator<string> {
  for (const name of tableNames.filter((name) => !staying.includes(name))) {
    for await (const rows of pages(name)) yield `${JSON.stringify([name, rows] satisfies RowsLine)}\n`;
  }
}

export async function* logLines(processes: Pick<Processes, "written">, jobs: string[]): AsyncGenerator<string> {
  const lineOf = (job: string, piece: Output | "start"): LogLine =>
    typeof piece === "string" ? [job, piece] : [job, piece.fd, piece.data.toString("base64")];
  for (const job of jobs) {
    yield `${JSON.stringify(lineOf(job, "start"))}\n`;
    for await (const piece of processes.written(job)) yield `${JSON.stringify(lineOf(job, piece))}\n`;
  }
}

/** Not by node:readline, which on later Nodes also ends a line at U+2028. */
export async function* valuesIn<Line>(bytes: AsyncIterable<Buffer>): AsyncGenerator<Line> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of bytes) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    for (const line of lines) yield JSON.parse(line);
  }
}
