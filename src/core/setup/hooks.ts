import { bytesEnd } from "../../contract/cut.js";
import { describeRefusal } from "../../contract/errors.js";
import { imageLimits } from "../../contract/image-refusals.js";
import { describeOutcome } from "../../contract/wording.js";
import { profileOf, type Stage } from "../images/profile.js";
import type { Jobs } from "../jobs/jobs.js";
import { jobsOf, summaryOf } from "../jobs/rows.js";
import type { Log } from "../log.js";
import type { Db, JobRow, WorkspaceRow } from "../store/schema.js";
import type { Task } from "../task.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { heldLease, workspaceRow } from "../workspaces/rows.js";

const tailBytes = 1500;
/** How long after its start a postStartCommand may still come to listen on a port that is not in forwardPorts. */
const undeclaredMs = 10_000;

/** Runs a dev container's lifecycle commands, each as a job. Every method that waits gives the first failure, in words. */
export class Hooks {
  constructor(
    private readonly db: Db,
    private readonly jobs: Jobs,
    private readonly lifecycle: Lifecycle,
    private readonly log: Log,
  ) {}

  /** Those that make the workspace what it is. They wake it, and keep it running. */
  create(workspace: WorkspaceRow, stages: Stage[], cwd: string, task: Task): Promise<string | undefined> {
    const start = ({ argv }: Stage[number]) =>
      this.jobs.start(workspace, { argv, defaultCwd: cwd, timeoutMs: imageLimits.stepMs });
    return this.inTurn(stages, start, task);
  }

  /** Those for a start or a terminal. Like services, they neither wake the workspace nor keep it running. */
  async run(id: string, which: "start" | "attach", task?: Task): Promise<string | undefined> {
    const workspace = await workspaceRow(this.db, id);
    const { devcontainer, [which]: stages } = profileOf(workspace);
    if (!devcontainer?.ready) return undefined;
    const start = ({ argv, label }: Stage[number]) =>
      this.lifecycle.locked(id, async (lease) => {
        if (lease?.fencing_token !== workspace.fencing_token) return undefined;
        const command = { argv, defaultCwd: devcontainer.cwd, timeoutMs: 0 };
        return this.jobs.start(workspace, command, { guest: lease.guest, hook: label });
      });
    return this.inTurn(stages, start, task);
  }

  runSoon(id: string, which: "start" | "attach"): void {
    this.run(id, which).catch((err) => this.log.error({ err, workspace_id: id }, "could not run a lifecycle command"));
  }

  /** Whether a visitor of the port should wait for a postStartCommand, and what to say if none came to listen. */
  async prospect(id: string, port: number, waitMs: number): Promise<{ isStarting: boolean; job?: JobRow } | undefined> {
    const { devcontainer, start } = profileOf(await workspaceRow(this.db, id));
    const lease = devcontainer?.ready && start.length > 0 && (await heldLease(this.db, id));
    if (!lease) return undefined;
    const runs = await jobsOf(this.db, id)
      .where("hook", "like", "postStartCommand%")
      .where("started_at_ms", ">=", lease.started_at_ms)
      .execute();
    const failed = runs.find((job) => job.outcome && summaryOf(job).outcome?.exit_code !== 0);
    const since = runs[0]?.started_at_ms ?? Date.now();
    const isEarly = Date.now() < since + (devcontainer.ports.includes(port) ? waitMs : Math.min(waitMs, undeclaredMs));
    return { isStarting: isEarly && !failed, job: failed ?? runs[0] };
  }

  private async inTurn(stages: Stage[], start: (command: Stage[number]) => Promise<JobRow | undefined>, task?: Task) {
    for (const stage of stages) {
      task?.progress({ message: `Running ${stage.map(({ label }) => label).join(", ")}` });
      const ends = await Promise.allSettled(
        stage.map(async (command) => {
          const job = await start(command);
          return job
            ? this.follow(job, command.label, task)
            : `${command.label} did not run: the workspace was paused.`;
        }),
      );
      for (const end of ends) {
        if (end.status === "rejected") throw end.reason;
        if (end.value) return end.value;
      }
    }
    return undefined;
  }

  private async follow(job: JobRow, label: string, task?: Task): Promise<string | undefined> {
    let tail = Buffer.alloc(0);
    for await (const piece of task ? this.jobs.output(job, task.signal) : []) {
      if (piece === "gap") continue;
      task?.output(piece.fd, piece.data);
      tail = bytesEnd(Buffer.concat([tail, piece.data]), tailBytes);
    }
    const outcome = await this.jobs.outcome(job.id);
    if (outcome.exit_code === 0) return undefined;
    const said = tail.toString().trim();
    return [
      `${label} failed (${describeOutcome(outcome)}), as the job ${job.id}.`,
      said && `The end of its output:\n${said}`,
      ...(outcome.denied ?? []).map(({ reason }) => reason),
      outcome.pause_reason && describeRefusal(outcome.pause_reason),
      /no new privileges|effective uid is not 0/.test(said) &&
        "sudo cannot raise a workspace's user to root. Create the workspace with `--user root`.",
    ]
      .filter(Boolean)
      .join("\n");
  }
}
