import type { Readable, Writable } from "node:stream";
import { describeRefusal, Refusal, type RefusalBody, refusal } from "../../contract/errors.js";
import type { JobSummary, Outcome } from "../../contract/jobs.js";
import { crashPoint } from "../../sandbox/crash-points.js";
import type { JobSpec, Output, Processes } from "../../sandbox/machine.js";
import type { Bus } from "../bus.js";
import { asRefusal } from "../failures.js";
import type { Log } from "../log.js";
import type { Access } from "../network/access.js";
import type { TrafficLog } from "../network/traffic.js";
import type { Admission } from "../plans/admission.js";
import type { Db, JobRow, WorkspaceRow } from "../store/schema.js";
import type { Activity } from "../workspaces/activity.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { requireLive } from "../workspaces/rows.js";
import { insertJob, type JobMarks, recordOutcome, summaryOf } from "./rows.js";

export interface Command extends Omit<JobSpec, "id" | "guest" | "env" | "masks"> {
  env?: Record<string, string> | undefined;
  /** Its whole input, or word that `feed` will bring it. */
  stdin?: Uint8Array | "later" | undefined;
  /** What lists and the event log show in place of `argv`. */
  shownAs?: string[];
}

export interface Manner extends JobMarks {
  /** The job waits for this before it wakes its workspace. Whoever gives the turn has admitted the job. */
  turn?: Promise<unknown>;
  /** The guest to run in, from a caller that holds the workspace's lock. */
  guest?: string;
  launch?: (spec: JobSpec) => void;
}

interface Running {
  /** Resolves to the refusal, if the command never ran. */
  launched: Promise<RefusalBody | undefined>;
  ended: Promise<Outcome>;
  /** Takes a job that waits for its turn out of the queue. */
  withdraw?: () => void;
}

const neverRan = { exit_code: null, signal: null, duration_ms: 0, truncated: false, timed_out: false };

/** Commands, as jobs: each has a row from before its launch, and runs on whatever becomes of its client. */
export class Jobs {
  private readonly running = new Map<string, Running>();
  private readonly uses = new Map<string, () => void>();
  private readonly unrecorded = new Map<JobRow, Outcome>();
  private readonly notices = new Map<string, string>();
  private readonly inputs = new Map<string, Writable>();

  constructor(
    private readonly db: Db,
    private readonly processes: Processes,
    private readonly lifecycle: Lifecycle,
    private readonly activity: Activity,
    private readonly access: Access,
    private readonly traffic: TrafficLog,
    private readonly admission: Admission,
    private readonly bus: Bus,
    private readonly log: Log,
  ) {}

  /** Picks up the jobs that were running when the last server ended. */
  async adopt(): Promise<void> {
    for (const row of await this.db.selectFrom("jobs").selectAll().where("outcome", "is", null).execute()) {
      const detail = `The server ended ${row.queued ? "while it waited for its turn" : "before it was started"}.`;
      const isDropped = row.queued || this.processes.neverStarted(row.id, row.started_at_ms);
      this.track(row, Promise.resolve(isDropped ? refusal("job_not_started", { detail }).body : undefined));
    }
  }

  /** Resolves as soon as the job has an id. The workspace may still be waking. */
  async start(
    workspace: WorkspaceRow,
    { shownAs, env = {}, stdin, ...command }: Command,
    manner: Manner = {},
  ): Promise<JobRow> {
    const { turn, guest, launch = (spec: JobSpec) => this.launch(spec, stdin), ...marks } = manner;
    const admit =
      turn || marks.service || marks.hook ? undefined : (db: Db) => this.admission.requireCommand(db, workspace);
    const { id } = requireLive(workspace);
    const row = await insertJob(
      this.db,
      id,
      shownAs ?? command.argv,
      command.timeoutMs,
      { ...marks, queued: turn ? 1 : 0 },
      admit,
    );
    const begin = async (guest: string) => {
      crashPoint("job-recorded");
      const secrets = await this.access.forJob(workspace.id);
      const notice = marks.service || marks.hook ? undefined : await this.lifecycle.takeNotice(workspace.id);
      if (notice) this.notices.set(row.id, notice);
      launch({ id: row.id, guest, env: { ...secrets.env, ...env }, masks: secrets.masks, ...command });
    };
    let withdraw: (() => void) | undefined;
    const run = async () => {
      if (turn) {
        let unsubscribe = () => {};
        await new Promise((resolve, reject) => {
          unsubscribe = this.bus.subscribe("workspace.halted", id, (why) => reject(new Refusal(409, why)));
          withdraw = () =>
            reject(refusal("job_not_started", { detail: "It was cancelled while it waited for its turn." }));
          turn.then(resolve, reject);
        }).finally(() => unsubscribe());
        this.use(row);
      }
      await (guest ? begin(guest) : this.lifecycle.use(workspace.id, begin));
      return undefined;
    };
    const launched = run().catch((error) => {
      const { body, cause } = asRefusal(error);
      if (cause) this.log.error({ err: cause, workspace_id: workspace.id }, "could not start a workspace");
      return body;
    });
    this.track(row, launched, withdraw);
    return row;
  }

  /** Resolves once the machine has the job, or the workspace has failed to start. */
  async launched(id: string): Promise<void> {
    await this.running.get(id)?.launched;
  }

  /** Gives a job its input, until either ends. Input that is cut short kills the job, which must not take it for whole. */
  async feed(job: JobRow, source: Readable): Promise<void> {
    await this.launched(job.id);
    const input = this.inputs.get(job.id);
    this.inputs.delete(job.id);
    if (!input && !this.running.has(job.id)) return;
    if (!input) {
      const remedy = "Start the command with `stdin_follows: true`, and send its input once.";
      throw refusal("invalid_request", { detail: "This job is not waiting for input.", remedy });
    }
    if (input.closed) return;
    await new Promise((resolve) => {
      const onCut = () => {
        if (source.readableDidRead) return input.destroy();
        // A client that sent nothing has only gone away, which kills nothing. The input stays open for another try.
        source.unpipe(input);
        if (!input.closed) this.inputs.set(job.id, input);
        return resolve(undefined);
      };
      source.on("error", onCut).pipe(input);
      input.on("close", resolve);
    });
  }

  /** Resolves once the job, and all that it started, has ended. With `graceMs`, they get SIGTERM first. */
  async cancel(job: JobRow, graceMs?: number): Promise<JobSummary> {
    this.running.get(job.id)?.withdraw?.();
    const outcome = this.outcome(job.id);
    await this.launched(job.id);
    await this.processes.cancel(job.id, graceMs);
    return { ...summaryOf(job), queued: false, outcome: await outcome };
  }

  /** The output from the job's start to its end. Where there is no real outcome, it says so on fd 2. */
  async *output({ id }: JobRow, signal: AbortSignal, outcome = this.outcome(id)): AsyncIterable<Output> {
    await this.launched(id);
    yield* this.processes.output(id, signal);
    if (signal.aborted) return;
    const { refusal, ended_by, notice, lost_node } = await outcome;
    const say = (text: string): Output => ({ fd: 2, data: Buffer.from(`coppice: ${text}\n`) });
    if (notice) yield say(notice);
    if (refusal) yield say(`the command did not run. ${describeRefusal(refusal)}`);
    if (lost_node) yield say(`the node ${lost_node} was lost, and the outcome with it`);
    else if (ended_by === "lost")
      yield say("UNKNOWN: the machine or its supervisor went down, and the outcome with it");
  }

  async outcome(id: string): Promise<Outcome> {
    const running = this.running.get(id);
    if (running) return running.ended;
    const row = await this.db.selectFrom("jobs").select("outcome").where("id", "=", id).executeTakeFirst();
    return row?.outcome ? JSON.parse(row.outcome) : this.processes.wait(id);
  }

  /** Resolves once every job has ended, and has its outcome written down. */
  async settled(): Promise<void> {
    await Promise.all([...this.running.values()].map(({ ended }) => ended));
  }

  /** Writes down the outcomes that a full disk refused. Until then, those jobs are listed and counted as running. */
  async catchUp(): Promise<void> {
    for (const [row, outcome] of this.unrecorded) {
      await this.record(row, outcome).then(
        () => this.unrecorded.delete(row),
        () => {},
      );
    }
  }

  private async record(row: JobRow, outcome: Outcome): Promise<void> {
    await recordOutcome(this.db, row, outcome);
    this.running.delete(row.id);
  }

  private launch(spec: JobSpec, stdin: Command["stdin"]): void {
    if (stdin === undefined) this.processes.start(spec);
    else if (stdin === "later") this.inputs.set(spec.id, this.processes.startWithInput(spec));
    else this.processes.startWithInput(spec).end(stdin);
  }

  /** The workspace is in use until the job ends. One that waits for its turn does not keep it running. */
  private use({ id, workspace_id }: JobRow): void {
    this.uses.set(id, this.activity.hold(workspace_id));
  }

  private track(row: JobRow, launched: Running["launched"], withdraw?: () => void): void {
    if (!row.service && !row.hook && !row.queued) this.use(row);
    const ended = launched.then(async (refusal) => {
      const began = Date.now();
      const ending = refusal ? { ...neverRan, refusal } : await this.processes.wait(row.id);
      crashPoint("job-ended");
      const denied = this.traffic.deniedSince(row.workspace_id, began);
      const notice = this.notices.get(row.id);
      const outcome = { ...ending, ...(denied.length > 0 && { denied }), ...(notice && { notice }) };
      this.notices.delete(row.id);
      this.uses.get(row.id)?.();
      this.uses.delete(row.id);
      this.inputs.delete(row.id);
      await this.record(row, outcome).catch((err) => {
        this.unrecorded.set(row, outcome);
        this.log.error({ err, exec_id: row.id }, "could not record a job's outcome yet");
      });
      return outcome;
    });
    this.running.set(row.id, { launched, ended, withdraw });
  }
}
