import { isPattern } from "../contract/patterns.js";
import { someOf } from "../contract/wording.js";
import { type EachOptions, settleEach } from "../sdk/each.js";
import { ConnectionError } from "../sdk/errors.js";
import type { Workspace } from "../sdk/workspace.js";
import { clip, counted, listBytes } from "./text.js";
import type { Answer, ToolContext } from "./tool.js";

const leastBytes = 200;

/**
 * Answers for one environment, or for each that a pattern matches, going on past a failure. `work` is told how many
 * bytes its text may take.
 */
export async function toEach(
  { client, signal, progress }: ToolContext,
  environment: string,
  work: (workspace: Workspace, bytes: number) => Promise<Answer>,
  options: EachOptions = {},
): Promise<Answer> {
  if (!isPattern(environment)) return work(client.workspace(environment), listBytes);
  const workspaces = await client.match(environment);
  const bytes = Math.max(Math.floor((listBytes - 1000) / workspaces.length), leastBytes);
  let ended = 0;
  const counting = (workspace: Workspace) =>
    work(workspace, bytes - workspace.name.length - 3).finally(() =>
      progress(workspace.name, ++ended, workspaces.length),
    );
  const all = (await settleEach(workspaces, counting, { ...options, signal })).map((settled) => {
    const answer = "error" in settled ? failure(settled.error) : settled.result;
    return {
      name: settled.workspace.name,
      ...(typeof answer === "string" ? { text: answer, isError: false } : answer),
    };
  });
  const failed = all.filter(({ isError }) => isError);
  // Where not all fit, those that need attention come first.
  const room = Math.floor((listBytes - 1000) / bytes);
  const shown = all.length > room ? [...failed, ...all.filter(({ isError }) => !isError)].slice(0, room) : all;
  const attention =
    failed.length > 0
      ? `, of which ${failed.length} need attention: ${someOf(
          failed.map(({ name }) => name),
          10,
        )}`
      : "";
  const lines = [
    `${counted(all.length, "environment")}${attention}.`,
    ...shown.map(({ name, text }) => clip(`${name}: ${text}`, bytes)),
    ...(all.length > shown.length ? [`The answers of ${all.length - shown.length} more are left out.`] : []),
  ];
  return { text: lines.join("\n"), isError: failed.length > 0 };
}

const failure = (error: Error) => ({
  text: error instanceof ConnectionError ? `UNKNOWN: ${error.message} It may or may not have acted.` : error.message,
  isError: true,
});
