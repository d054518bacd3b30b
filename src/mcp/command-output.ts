import type { Outcome } from "../contract/jobs.js";
import { OutcomeUnknown } from "../sdk/errors.js";
import type { FollowOptions } from "../sdk/job.js";
import { describeDenials } from "./denials.js";
import { describeOutcome } from "./outcome.js";
import type { Progress } from "./progress.js";
import { Tail } from "./tail.js";
import type { Answer } from "./tool.js";

/** Clients give up on a call after 60 s. */
export const defaultWaitMs = 50_000;

/** Gathers a job's output as it comes, and words the result. */
export class CommandOutput {
  private readonly tails = { 1: new Tail(), 2: new Tail() };
  readonly handlers: FollowOptions;

  constructor(progress: Progress) {
    this.handlers = {
      onWaiting: () => progress("Waking the environment"),
      onOutput: (fd, data) => {
        this.tails[fd].push(data);
        const line = this.tails[fd].latestLine();
        if (line) progress(line);
      },
    };
  }

  /** With no outcome, the job is still running. */
  answer(job: string, outcome: Outcome | undefined, notes: string[] = []): Answer {
    if (!outcome) {
      const advice =
        "It has neither succeeded nor failed, so do not run it again. get_job waits for it, and kill_job ends it.";
      return this.withOutput(`STILL RUNNING (job ${job})`, advice, ...notes);
    }
    return {
      text: this.withOutput(
        `${describeOutcome(outcome)} (job ${job})`,
        ...notes,
        ...describeDenials(outcome.denied),
        ...(outcome.timed_out ? ["Give a longer timeout_ms, or use set_service if it never ends."] : []),
        ...(outcome.truncated
          ? ["The server did not keep all of the output, so more is missing than is counted."]
          : []),
      ),
      // An exit code is the command's answer, whatever its value. Coppice ending the command is not.
      isError: outcome.timed_out || outcome.ended_by !== undefined,
    };
  }

  /** @throws any error but an unknown outcome. */
  unknown(error: unknown): Answer {
    if (!(error instanceof OutcomeUnknown)) throw error;
    const advice = error.execId
      ? "get_job gives its real outcome, and get_environment lists recent jobs."
      : "Call get_environment, which lists recent jobs with their real outcomes.";
    return { text: this.withOutput(error.message, advice), isError: true };
  }

  private withOutput(...lines: string[]): string {
    const streams = (["stdout", "stderr"] as const).flatMap((name) => {
      const { text, dropped } = this.tails[name === "stdout" ? 1 : 2].read();
      return text ? [`--- ${name}${dropped ? ` (${dropped} earlier bytes dropped)` : ""} ---`, text] : [];
    });
    return [...lines, ...streams].join("\n");
  }
}
