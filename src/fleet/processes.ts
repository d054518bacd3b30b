import type { Readable, Writable } from "node:stream";
import type { TerminalSize } from "../contract/gateway.js";
import type { Outcome } from "../contract/jobs.js";
import { lostOutcome } from "../contract/lost-outcome.js";
import { asRefusal } from "../core/failures.js";
import { errandPrefix } from "../core/ids.js";
import type { JobSpec, Output, Processes, Terminal } from "../sandbox/machine.js";
import { ChannelClosed } from "./channel/channel.js";
import type { FleetGuests } from "./guests.js";
import type { JobHomes } from "./job-homes.js";
import type { Line } from "./nodes/node.js";
import { itemsOf, newHandle, RemoteStream, remoteInput } from "./nodes/streams.js";
import type { StoredLogs } from "./storage/logs.js";

const neverRan = { exit_code: null, signal: null, duration_ms: 0, truncated: false, timed_out: false };

/** Jobs run on their guests' nodes. Waiting for one, and reading its output, outlast a break in the connection. */
export class FleetProcesses implements Processes {
  constructor(
    private readonly guests: FleetGuests,
    private readonly homes: JobHomes,
    private readonly logs: StoredLogs,
  ) {}

  start(job: JobSpec): void {
    this.launch(job, (line) => line.call("start", job)).catch(() => {});
  }

  startWithInput(job: JobSpec): Writable {
    const handle = newHandle();
    const line = this.launch(job, (line) => line.call("startWithInput", job, handle));
    return this.inputOf(job, line, handle);
  }

  startPiped(job: JobSpec): { stdin: Writable; stdout: Readable } {
    const [input, output] = [newHandle(), newHandle()];
    const line = this.launch(job, (line) => line.call("startPiped", job, input, output));
    return { stdin: this.inputOf(job, line, input), stdout: new RemoteStream(line, output, { writable: false }) };
  }

  startOnTerminal(job: JobSpec, size: TerminalSize): Terminal {
    const handle = newHandle();
    const line = this.launch(job, (line) => line.call("startOnTerminal", job, size, handle));
    return new RemoteStream(line, handle);
  }

  async wait(job: string): Promise<Outcome> {
    return this.homes.of(job)?.ended ?? lostOutcome;
  }

  /** Never certain: a node that has no log of it may have lost its power since. */
  neverStarted(): boolean {
    return false;
  }

  async mask(guest: string, masks: [string, string][]): Promise<void> {
    await this.guests.running(guest)?.insist("mask", guest, masks);
  }

  async cancel(job: string, graceMs?: number): Promise<void> {
    const home = this.homes.of(job);
    if (!home?.node || home.endedAt !== undefined) return;
    await home.node.insist("cancel", job, graceMs).catch((error) => home.node?.isLost || Promise.reject(error));
  }

  output(job: string, signal: AbortSignal): AsyncIterable<Output> {
    return this.read(job, (line, handle) => line.notify("output", job, handle), signal);
  }

  written(job: string, part?: "end"): AsyncIterable<Output> {
    return this.read(job, (line, handle) => line.notify("written", job, handle, part));
  }

  putLog(): Promise<void> {
    return Promise.reject(new Error("a fleet takes logs only while it is restored"));
  }

  async forget(job: string): Promise<void> {
    this.homes.forget(job);
    if (!job.startsWith(errandPrefix)) await this.logs.forget(job);
  }

  async setAside(job: string): Promise<void> {
    this.homes.forget(job, "setAsideLog");
    await this.logs.forget(job);
  }

  async list(): Promise<string[]> {
    return [...new Set([...this.homes.list(), ...(await this.logs.list())])];
  }

  /** Resolves once `begin`'s call is on its way. Later calls follow it, so nobody need wait for its answer. */
  private launch({ id, guest }: JobSpec, begin: (line: Line) => Promise<unknown>): Promise<Line> {
    const node = this.guests.use(guest);
    const calling = (node?.line() ?? Promise.reject(new Error("the workspace is not running"))).then((line) => {
      // After a break it may have started, which the wait finds out.
      const begun = begin(line).catch((error) => error instanceof ChannelClosed || Promise.reject(error));
      return { line, begun };
    });
    const refused = (error: Error) => ({ ...neverRan, refusal: asRefusal(error, "workspace_unavailable").body });
    const outcome = calling.then(({ begun }) => begun).then(() => undefined, refused);
    this.homes.add(id, node, outcome);
    const line = calling.then(({ line }) => line);
    line.catch(() => {});
    return line;
  }

  private inputOf({ id }: JobSpec, line: Promise<Line>, handle: number): Writable {
    const input = remoteInput(line, handle);
    void this.wait(id).then(() => input.destroy());
    return input;
  }

  /** After a break it starts over, from the node or the storage, and leaves out the bytes that it has given. */
  private async *read(
    job: string,
    open: (line: Line, handle: number) => void,
    signal?: AbortSignal,
  ): AsyncGenerator<Output> {
    let given = 0;
    async function* resumed(pieces: AsyncIterable<Output>): AsyncGenerator<Output> {
      let skip = given;
      for await (const piece of pieces) {
        if (piece === "gap") yield piece;
        else if (skip >= piece.data.length) skip -= piece.data.length;
        else {
          const data = piece.data.subarray(skip);
          [skip, given] = [0, given + data.length];
          yield { fd: piece.fd, data };
        }
      }
    }
    for (let home = this.homes.of(job); home?.node && (home.node.isReachable || !home.isSent); ) {
      const [line, handle] = [await home.node.line().catch(() => undefined), newHandle()];
      if (signal?.aborted) return;
      if (!line) return yield "gap";
      const close = () => line.notify("close", handle);
      signal?.addEventListener("abort", close);
      try {
        open(line, handle);
        return yield* resumed(itemsOf<Output>(line, handle));
      } catch (error) {
        if (signal?.aborted) return;
        if (!(error instanceof ChannelClosed)) throw error;
        await home.node.moveOnFrom(line);
        home = this.homes.of(job);
      } finally {
        signal?.removeEventListener("abort", close);
      }
    }
    yield* resumed(this.logs.read(job));
  }
}
