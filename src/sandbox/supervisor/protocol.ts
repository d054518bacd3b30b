import type { RefusalBody } from "../../contract/errors.js";
import type { Outcome } from "../../contract/jobs.js";
import type { ProcessId } from "../linux/process-id.js";

// What the server and the supervisor say to each other, one JSON object a line. A supervisor outlives the server
// that started it, upgrades included, so fields may be added here but must keep their meaning.

export const socketName = "supervisor.sock";

/** The files of a guest's cgroup that tell of one limit. They may not exist. */
export interface Gauge {
  resource: "memory_bytes" | "processes";
  /** Its `line` counts how often the limit has struck. */
  events: string;
  line: string;
  limit: string;
}

export interface Launch {
  job: string;
  guest: string;
  init: ProcessId;
  /** The runtime's command line, up to its verb. */
  runtime: string[];
  /** The OCI process. Its RLIMIT_LOCKS is `tag`. */
  process: { args: string[]; cwd: string };
  tag: number;
  /** 0 for none. */
  timeoutMs: number;
  masks?: [string, string][] | undefined;
  killsTree?: boolean | undefined;
  /** Pipes of the server's, by their paths in /proc. They are open by the time that `start` is answered. */
  stdin?: string | undefined;
  stdout?: string | undefined;
  /** Keep `stdin` open until `input` says that it is complete. */
  holdsInput?: boolean | undefined;
  gauges?: Gauge[];
  logDir: string;
  logBytes: number;
}

export interface Calls {
  /** Answers once nothing is half started, with the jobs that run, and the outcomes that the disk had no room for. */
  settle(request: object): { jobs: { job: string; guest: string }[]; unsaved?: [job: string, Outcome][] };
  boot(request: { guest: string; runtime: string[]; bundle: string; initFile: string }): ProcessId;
  start(request: Launch): null;
  cancel(request: { job: string; graceMs?: number | undefined; cause?: "input_cut" }): null;
  /** If the server goes between these two, the job is killed. */
  input(request: { job: string; state: "begun" | "complete" }): null;
  /** The guest's jobs are about to be ended by a pause. */
  stopping(request: { guest: string; reason?: RefusalBody | undefined }): null;
  /** More masks for each of the guest's jobs. */
  mask(request: { guest: string; masks: [string, string][] }): null;
  /** The oldest segment of the log that a reader still needs, or null. */
  hold(request: { job: string; segment: number | null }): null;
  exit(request: object): null;
}

export type Request<Op extends keyof Calls> = Parameters<Calls[Op]>[0];
export type Result<Op extends keyof Calls> = ReturnType<Calls[Op]>;

export type Notice = { notice: "output"; job: string } | { notice: "ended"; job: string; outcome: Outcome };
export type Answer = { id: number; result?: unknown; error?: string; code?: string | undefined };
