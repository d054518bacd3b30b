import { z } from "zod";
import { Authority } from "./accounts.js";
import { limits } from "./limits.js";

const encoder = new TextEncoder();
const fits = (text: string) => encoder.encode(text).length <= limits.argumentBytes;
const tooLong = `is over ${limits.argumentBytes} bytes, which Linux cannot pass to a program`;

const Text = z.string().regex(/^[^\0]*$/, "holds a NUL character");

export const ExecRequest = Authority.extend({
  argv: z
    .array(Text.refine(fits, tooLong))
    .min(1, { error: "is empty", abort: true })
    .refine((argv) => argv[0] !== "", { error: "starts with an empty program name" }),
  env: z
    .record(z.string().regex(/^[^=\0]+$/, "is no name for a variable"), Text)
    .refine((env) => Object.entries(env).every((pair) => fits(pair.join("="))), `has a variable that ${tooLong}`)
    .nullish(),
  cwd: Text.max(4095).nullish().describe("Relative to the default: $HOME/work if it exists, or else $HOME."),
  default_cwd: Text.max(4095).nullish().describe("Takes the default's place, if the workspace has this directory."),
  timeout_ms: z.int().min(1).max(limits.timeoutMs).nullish(),
});
export type ExecRequest = z.infer<typeof ExecRequest>;

/** Why Coppice ended a command. With `crash`, its workspace's init died. With `lost`, the outcome is unknown. */
export const EndCause = z.enum(["timeout", "cancel", "pause", "crash", "lost"]);
export type EndCause = z.infer<typeof EndCause>;

export const Outcome = z
  .object({
    exit_code: z.int().nullable().describe("Null when a signal ended the command."),
    signal: z.string().nullable(),
    duration_ms: z.int(),
    truncated: z.boolean().describe("Some of the output is missing from this stream or log."),
    timed_out: z.boolean(),
    ended_by: EndCause.optional(),
    refusal: z
      .looseObject({ error: z.string(), remedy: z.string() })
      .optional()
      .describe("The command never ran, because the workspace could not start."),
  })
  .meta({ id: "Outcome" });
export type Outcome = z.infer<typeof Outcome>;

const event = <Name extends string>(ev: Name) => z.object({ ev: z.literal(ev), exec_id: z.string() });

export const ExecEvent = z
  .discriminatedUnion("ev", [
    event("exec.waiting").extend({ reason: z.string() }),
    event("exec.out").extend({ fd: z.literal([1, 2]), seq: z.int(), data_b64: z.string() }),
    event("exec.keepalive"),
    event("exec.end").extend(Outcome.shape),
  ])
  .meta({ id: "ExecEvent" });
export type ExecEvent = z.infer<typeof ExecEvent>;

export const JobSummary = z
  .object({
    exec_id: z.string(),
    argv: z.array(z.string()),
    started_at_ms: z.int(),
    outcome: Outcome.nullable().describe("Null while it runs."),
  })
  .meta({ id: "JobSummary" });
export type JobSummary = z.infer<typeof JobSummary>;
