import { z } from "zod";
import type { Batch } from "../../contract/batches.js";
import { refusal } from "../../contract/errors.js";
import { BatchUnknown } from "../../sdk/batches.js";
import { describeDenials } from "../denials.js";
import { describeOutcome } from "../outcome.js";
import { clip, fitLines, listBytes } from "../text.js";
import { tool } from "../tool.js";
import { argv, environments, setting, timeout_ms, wait_ms } from "./arguments.js";

export const runMany = tool({
  name: "run_many",
  title: "Run commands in many environments",
  description:
    "Runs one command in many environments (`environments` and `argv`), or one for each (`commands`), a few at a " +
    "time. Gives one table: exit code, time, lines changed since the fork or the push, last line of output, and the " +
    "job, whose full output get_job reads. Commands run as in run_command, with the environment's name in " +
    "COPPICE_WORKSPACE. If some still run when the call returns, they go on: call again with only `batch`.",
  input: z.strictObject({
    environments: environments.optional(),
    argv: argv.optional(),
    commands: z
      .array(z.strictObject({ environment: environments, argv }))
      .optional()
      .describe("In place of those two."),
    batch: z.string().optional().describe("Wait for this earlier batch, and run nothing."),
    ...setting,
    concurrency: z.int().optional().describe("Default: the server's cores, and at least 4."),
    timeout_ms,
    wait_ms,
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  action: ["workspace.list", "workspace.exec"],
  async run({ environments, argv, commands, batch, timeout_ms, wait_ms, ...options }, { client, signal, progress }) {
    const shared = environments !== undefined && argv !== undefined ? [{ environment: environments, argv }] : undefined;
    if (
      [environments ?? argv, commands, batch].filter((given) => given !== undefined).length !== 1 ||
      !(shared ?? commands ?? batch)
    ) {
      const remedy = "Nothing was done. Give `environments` with `argv`, or `commands`, or `batch`.";
      throw refusal("invalid_request", { remedy });
    }
    let reported = -1;
    const onProgress = ({ results }: Batch) => {
      const ended = results.filter(({ outcome }) => outcome).length;
      if (ended > reported) progress(`${ended} of ${results.length} have ended`, ended, results.length);
      reported = ended;
    };
    const wait = { waitMs: wait_ms, onProgress, signal };
    const each = (shared ?? commands ?? []).map(({ environment, argv }) => ({ workspaces: environment, argv }));
    try {
      return table(
        await (batch
          ? client.batches.wait(batch, wait)
          : client.batches.run(each, { ...options, ...wait, timeoutMs: timeout_ms })),
      );
    } catch (error) {
      if (!(error instanceof BatchUnknown)) throw error;
      const advice = error.batchId
        ? `Call run_many with only batch "${error.batchId}": it gives the real outcomes, and says which never ran.`
        : "Call get_environment, which lists recent jobs with their real outcomes.";
      return { text: `${error.message}\n${advice}`, isError: true };
    }
  },
});

function table({ batch_id, done, results }: Batch): string {
  const passed = results.filter(({ outcome }) => outcome?.exit_code === 0).length;
  const open = results.filter(({ outcome }) => !outcome).length;
  const room = Math.min(Math.floor(listBytes / results.length) - 110, 300);
  const { lines, leftOut } = fitLines(results, ({ workspace, outcome, queued, changes, last_output, exec_id }) =>
    [
      workspace.name,
      outcome
        ? `${describeOutcome(outcome)}${outcome.denied ? ", refused a host" : ""}`
        : queued
          ? "waiting"
          : "running",
      changes ? `+${changes.added} -${changes.removed}` : "-",
      room > 20 ? clip(last_output, room) : "...",
      exec_id,
    ].join(" | "),
  );
  const leftPassed = leftOut.filter(({ outcome }) => outcome?.exit_code === 0).length;
  return [
    `${passed} of ${results.length} exited with 0.`,
    ...(done
      ? []
      : [`STILL RUNNING: ${open} have not ended. Do not run them again: call run_many with batch "${batch_id}".`]),
    ...describeDenials(
      results.flatMap(({ outcome }) => outcome?.denied ?? []),
      1,
    ),
    ...results
      .flatMap(({ workspace, outcome }) => (outcome?.notice ? `${workspace.name}: ${outcome.notice}` : []))
      .slice(0, 5),
    "environment | outcome | lines changed | last output | job",
    ...lines,
    ...(leftOut.length
      ? [`Left out: ${leftOut.length} more, of which ${leftPassed} exited with 0. get_environment has each one's job.`]
      : []),
  ].join("\n");
}
