import { z } from "zod";
import { limits } from "../../contract/limits.js";
import { OutcomeUnknown } from "../../sdk/errors.js";
import { describeOutcome } from "../outcome.js";
import { Tail, tailBytes } from "../tail.js";
import { environment, tool } from "../tool.js";

export const runCommand = tool({
  name: "run_command",
  title: "Run a command",
  description:
    "Runs a command in an environment, waking it if it is paused, and gives the exit code and the last " +
    `${tailBytes} bytes of stdout and of stderr. To see more, redirect to a file and read it in parts. ` +
    'There is no shell unless you ask for one: ["sh", "-c", "npm ci && npm test"]. ' +
    "It runs as the environment's root, with HOME=/root and no input or terminal. " +
    "Files persist between commands; `cd` and variables do not. " +
    "A command ends when its main process does, and a background child lives on until a pause, so start a server " +
    'like this: ["sh", "-c", "npm run dev >/tmp/dev.log 2>&1 &"]. ' +
    "A timeout or a cancellation kills the command and all that it started. " +
    "UNKNOWN means that the result was lost, not that the command failed: do not run it again, " +
    "but look up its job with get_environment.",
  input: z.strictObject({
    environment,
    argv: z.array(z.string()).meta({ minItems: 1, description: "The program and its arguments, one to an item." }),
    cwd: z
      .string()
      .optional()
      .describe("Absolute, or relative to the default: /root/work if it exists, or else /root."),
    env: z.record(z.string(), z.string()).optional().describe("Variables to add, for this command alone."),
    timeout_ms: z.int().optional().meta({
      minimum: 1,
      maximum: limits.timeoutMs,
      description: "Default: the server's, which is 10 minutes unless configured.",
    }),
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
  action: "workspace.exec",
  async run({ environment, argv, cwd, env, timeout_ms }, { client, session, signal, progress }) {
    const tails = { 1: new Tail(), 2: new Tail() };
    const withOutput = (...lines: string[]) =>
      [...lines, ...describeStream("stdout", tails[1]), ...describeStream("stderr", tails[2])].join("\n");
    try {
      const result = await client.workspace(environment).exec(argv, {
        cwd,
        defaultCwd: session?.cwd,
        env,
        timeoutMs: timeout_ms,
        signal,
        onWaiting: () => progress("Waking the environment"),
        onOutput(fd, data) {
          tails[fd].push(data);
          const line = tails[fd].latestLine();
          if (line) progress(line);
        },
      });
      const meantShell = result.exit_code === 127 && /\s/.test(argv[0] ?? "");
      const notes = [
        ...(meantShell
          ? ['argv[0] is taken as one program\'s name. For a command line, use ["sh", "-c", "..."].']
          : []),
        ...(result.timed_out ? ["Give a longer timeout_ms, or start it in the background if it never ends."] : []),
        ...(result.truncated ? ["The server did not keep all of the output, so more is missing than is counted."] : []),
      ];
      return {
        text: withOutput(`${describeOutcome(result)} (job ${result.exec_id})`, ...notes),
        // An exit code is the command's answer, whatever its value. Coppice ending the command is not.
        isError: result.timed_out || result.ended_by !== undefined,
      };
    } catch (error) {
      if (!(error instanceof OutcomeUnknown)) throw error;
      const advice = "Call get_environment, which lists recent jobs with their real outcomes.";
      return { text: withOutput(error.message, advice), isError: true };
    }
  },
});

function describeStream(name: string, tail: Tail): string[] {
  const { text, dropped } = tail.read();
  if (!text) return [];
  return [`--- ${name}${dropped ? ` (${dropped} earlier bytes dropped)` : ""} ---`, text];
}
