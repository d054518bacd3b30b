import { z } from "zod";
import { CommandOutput, defaultWaitMs } from "../command-output.js";
import { denialsSoFar } from "../denials.js";
import { tailBytes } from "../tail.js";
import { environment, tool } from "../tool.js";
import { argv, setting, timeout_ms, wait_ms } from "./arguments.js";

export const runCommand = tool({
  name: "run_command",
  title: "Run a command",
  description:
    "Runs a command in an environment, waking it if it is paused, and gives the exit code and the last " +
    `${tailBytes} bytes of stdout and of stderr. get_job reads or searches the rest. ` +
    'There is no shell unless you ask for one: ["sh", "-c", "npm ci && npm test"]. ' +
    "It runs with no terminal, as root with HOME=/root unless the environment's image names another user. " +
    "Files persist between commands; `cd` and variables do not. " +
    `After ${defaultWaitMs / 1000} s the call returns STILL RUNNING with a job id, and the command goes on: get_job waits for it. ` +
    "A command ends when its main process does. A background child lives on, but dies at a pause, which also comes " +
    "by itself when the environment is idle: for a server, use set_service. " +
    "A timeout or a cancellation kills the command and all that it started. " +
    "UNKNOWN means that the result was lost, not that the command failed: do not run it again, " +
    "but look up its job, or repeat the call with the same idempotency_key.",
  input: z.strictObject({
    environment,
    argv,
    ...setting,
    stdin: z.string().optional().describe("The command's input. Default: none."),
    timeout_ms,
    wait_ms,
    snapshot: z.boolean().optional().describe("Take a snapshot first, which rewind_environment can go back to."),
    idempotency_key: z
      .string()
      .optional()
      .describe("Any unique text. A call that repeats it gets the first call's job, and runs nothing."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  action: "workspace.exec",
  async run(
    { environment, argv, timeout_ms, wait_ms, idempotency_key, ...options },
    { client, session, signal, progress },
  ) {
    const output = new CommandOutput(progress);
    try {
      signal.throwIfAborted();
      const until = AbortSignal.timeout(wait_ms);
      const job = await client
        .workspace(environment)
        .start(argv, { ...options, defaultCwd: session?.cwd, timeoutMs: timeout_ms, idempotencyKey: idempotency_key });
      const outcome = await job.watch(until, { ...output.handlers, signal });
      const meantShell = outcome?.exit_code === 127 && /\s/.test(argv[0] ?? "");
      return output.answer(job.id, outcome, [
        ...(outcome ? [] : await denialsSoFar(client.workspace(environment), job)),
        ...(job.isReplay ? ["This is the job that the idempotency_key had started already. Nothing ran again."] : []),
        ...(job.snapshotId ? [`The files from before it are in the snapshot ${job.snapshotId}.`] : []),
        ...(meantShell
          ? ['argv[0] is taken as one program\'s name. For a command line, use ["sh", "-c", "..."].']
          : []),
      ]);
    } catch (error) {
      return output.unknown(error);
    }
  },
});
