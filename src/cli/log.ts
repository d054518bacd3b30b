import type { Command } from "commander";
import type { Job } from "../sdk/index.js";
import { wholeNumber } from "./arguments.js";
import type { Context } from "./context.js";
import { followJob } from "./follow.js";

export interface LogOptions {
  from?: number;
  lines?: number;
  tail?: number;
  search?: string;
  follow?: boolean;
}

export function withLogOptions<Kind extends Command>(command: Kind): Kind {
  return command
    .option("--from <line>", "start at this line; the first is 1", wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .option("--lines <n>", "at most this many lines (default: 10000)", wholeNumber(1, 10_000))
    .option("--tail <n>", "the last lines", wholeNumber(1, 10_000))
    .option("--search <text>", "only lines with this text, in any case, each with its number")
    .option("-f, --follow", "all of it, as it comes, until the job ends");
}

/** Resolves to the code to exit with. */
export async function showLog(
  context: Context,
  workspace: string,
  job: Job,
  { from, lines = 10_000, tail, search, follow }: LogOptions,
) {
  if (follow) return followJob(context, { workspace, job: () => job });
  const { output } = context;
  const page = await job.log({ from_line: tail ? -tail : from, lines, search });
  output.result(page, page.lines.map(({ n, text }) => (search === undefined ? text : `${n}:${text}`)).join("\n"));
  const more = tail ? 0 : page.matches - page.lines.length;
  if (more > 0) output.note(`${more} more follow: --from ${(page.lines.at(-1)?.n ?? 0) + 1}`);
  if (page.truncated) output.note("coppice: part or all of this log was dropped, for its size or its age.");
  return 0;
}
