import { Socket } from "node:net";
import { Writable } from "node:stream";
import type { SupervisorClient } from "./supervisor-client.js";

type Done = (error?: Error | null) => void;

/**
 * A job's input. A pipe ends in the same way whether its writer has finished or died, so the supervisor holds it open
 * too, until it hears that all was sent. Destroying this stream before its end kills the job.
 */
export class JobInput extends Writable {
  /** All was sent, or the job has closed its end. */
  isComplete = false;
  private hasBegun = false;
  private readonly socket: Socket;

  constructor(
    private readonly supervisor: SupervisorClient,
    private readonly job: string,
    fd: number,
  ) {
    super();
    this.socket = new Socket({ fd, readable: false }).on("error", () => {});
  }

  /** For when the job has ended. */
  close(): void {
    this.socket.destroy();
    this.destroy();
  }

  override _write(chunk: Buffer, _encoding: string, done: Done): void {
    if (!this.hasBegun) this.tell("begun");
    this.hasBegun = true;
    this.socket.write(chunk, (error) => {
      // A program need not read all of its input.
      if (error) this.complete().destroy();
      done();
    });
  }

  override _final(done: Done): void {
    this.complete();
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    if (!this.isComplete && this.supervisor.jobs.has(this.job))
      this.supervisor.call("cancel", { job: this.job, cause: "input_cut" }).catch(() => {});
    done(error);
  }

  private complete(): this {
    this.isComplete = true;
    this.tell("complete");
    this.socket.destroy();
    return this;
  }

  private tell(state: "begun" | "complete"): void {
    // A supervisor that has died, or is older than this call, holds no pipe open.
    if (this.supervisor.jobs.has(this.job)) this.supervisor.call("input", { job: this.job, state }).catch(() => {});
  }
}
