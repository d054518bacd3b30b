import { isPattern } from "../contract/patterns.js";
import type { EachOptions } from "../sdk/each.js";
import type { Workspace } from "../sdk/index.js";
import type { Subcommand } from "./command.js";
import type { Context } from "./context.js";
import { describeFailure, exitCodes } from "./failure.js";
import { table } from "./text.js";

export const several = "the workspace; or several, as in 'app-*' or a,b, which skips archived ones";

/** What came of a command in one workspace. */
export interface Report {
  json: object;
  text: string;
  /** Remarks for a person. One that several workspaces share is shown once. */
  notes?: string[];
  /** It was done, and left something to mend, such as conflicts. */
  failed?: boolean;
}

/** A report whose text is a table. With no rows there is only the remark `ifEmpty`. */
export const listing = (json: object, heading: string[], rows: string[][], ifEmpty: string): Report =>
  rows.length > 0 ? { json, text: table([heading, ...rows]) } : { json, text: "", notes: [ifEmpty] };

interface Work extends EachOptions {
  /** Such as "Pausing app". */
  doing: string;
  /** Those that the name stands for, if they are known already. */
  workspaces?: Workspace[];
  /** The text does not name its workspace, so with a pattern each line gets the name. */
  isNameless?: boolean;
  run(workspace: Workspace, update: (progress: string) => void): Promise<Report>;
}

/**
 * Does the same to one workspace, or to each that a pattern matches. With a pattern it goes on past a failure, the exit
 * code is 1 if there was any, and the JSON is `{results}`.
 */
export async function toEach(context: Context, command: Subcommand, name: string, work: Work): Promise<void> {
  const { client, output, progress } = context;
  const { doing, run, isNameless } = work;
  const reports = await progress.during(doing, async (update) => {
    const workspaces = work.workspaces ?? (await client.match(name));
    if (!isPattern(name)) return Promise.all(workspaces.map((workspace) => run(workspace, update)));
    const { settleEach } = await import("../sdk/each.js");
    let ended = 0;
    const counted = (workspace: Workspace) =>
      run(workspace, () => {}).finally(() => update(`${++ended} of ${workspaces.length}`));
    return (await settleEach(workspaces, counted, work)).map((settled): Report & { error?: string } => {
      const { id, name } = settled.workspace;
      const workspace = { id, name };
      if ("error" in settled) {
        const { json, text } = describeFailure(settled.error);
        return { json: { workspace, ...json }, text: "", error: `${name}: ${text}`, failed: true };
      }
      const { json, text, ...rest } = settled.result;
      return { ...rest, json: { workspace, ...json }, text: isNameless ? labelled(name, text) : text };
    });
  });
  const results = reports.map(({ json }) => json);
  output.result(isPattern(name) ? { results } : results[0], reports.flatMap(({ text }) => text || []).join("\n"));
  for (const note of new Set(reports.flatMap(({ notes = [] }) => notes))) output.note(note);
  for (const report of reports) if ("error" in report && !output.json) output.error(String(report.error));
  if (!reports.some(({ failed }) => failed)) return;
  command.exitCode = work.signal?.aborted ? exitCodes.interrupted : exitCodes.failed;
}

const labelled = (name: string, text: string) => text && `${name}: ${text.replaceAll("\n", `\n${name}: `)}`;
