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
  user: Text.min(1)
    .max(256)
    .nullish()
    .describe("A user of the workspace, by name or number. Default: root, or the image's."),
  stdin: z.string().nullish().describe("The command's input, as text. Default: none."),
  stdin_b64: z.base64().nullish(),
  stdin_follows: z.boolean().nullish().describe("The input comes in a request of its own, to the job's /stdin."),
  idempotency_key: Text.min(1)
    .max(200)
    .nullish()
    .describe("A request with a key that was used gets that job's stream, and runs nothing."),
  snapshot: z.boolean().nullish().describe("Take a snapshot first. X-Coppice-Snapshot-Id names it."),
  timeout_ms: z.int().min(1).max(limits.timeoutMs).nullish(),
});
export type ExecRequest = z.infer<typeof ExecRequest>;

/** Why Coppice ended a command. With `crash`, its workspace's init died. With `lost`, the outcome is unknown. */
export const EndCause = z.enum(["timeout", "cancel", "input_cut", "pause", "memory", "crash", "lost"]);
export type EndCause = z.infer<typeof EndCause>;

const Denial = z.object({ host: z.string(), reason: z.string() });
export type Denial = z.infer<typeof Denial>;

const RefusalBody = z.looseObject({ error: z.string(), remedy: z.string() });

export const Outcome = z
  .object({
    exit_code: z.int().nullable().describe("Null when a signal ended the command."),
    signal: z.string().nullable(),
    duration_ms: z.int(),
    truncated: z.boolean().describe("Some of the output is missing from this stream or log."),
    timed_out: z.boolean(),
    ended_by: EndCause.optional(),
    pause_reason: RefusalBody.optional().describe("Why Coppice paused the workspace, where no client asked for it."),
    exceeded: z
      .object({ memory_bytes: z.int().optional(), processes: z.int().optional() })
      .optional()
      .describe("The limits that the workspace ran into while the command ran."),
    lost_node: z.string().optional().describe("In a fleet, with `lost`: the node that was lost while it ran."),
    notice: z
      .string()
      .optional()
      .describe("For the first command after a workspace's node was lost: which snapshot it came back from."),
    denied: z.array(Denial).optional().describe("Hosts that the workspace was refused while the command ran."),
    refusal: RefusalBody.optional().describe("Why the command never ran."),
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
    queued: z.boolean().describe("It waits for its turn in a batch."),
    outcome: Outcome.nullable().describe("Null while it runs."),
  })
  .meta({ id: "JobSummary" });
export type JobSummary = z.infer<typeof JobSummary>;

export const WaitMs = z.coerce.number().int().min(0).max(limits.waitMs).default(0);

const mostLines = 10_000;
export const LogQuery = z.object({
  from_line: z.coerce
    .number()
    .int()
    .min(-mostLines)
    .optional()
    .describe("The first is 1. With -N, the last N that match."),
  lines: z.coerce.number().int().min(1).max(mostLines).optional().describe("Default: 1000."),
  search: z.string().max(1000).optional().describe("Only lines with this text, in any case."),
  fd: z.coerce
    .number()
    .pipe(z.literal([1, 2]))
    .optional(),
});
export type LogQuery = z.infer<typeof LogQuery>;

const LogLine = z.object({ n: z.int(), fd: z.literal([1, 2]), text: z.string() });
export type LogLine = z.infer<typeof LogLine>;

export const LogPage = z
  .object({
    lines: z.array(LogLine),
    total_lines: z.int(),
    matches: z.int().describe("How many lines fit the query, those beyond `lines` included."),
    truncated: z
      .boolean()
      .describe("The log has lost its middle to the cap, or all of it to age. Only what is kept is numbered."),
  })
  .meta({ id: "LogPage" });
export type LogPage = z.infer<typeof LogPage>;
