import type { Duplex } from "node:stream";
import type { RefusalBody } from "../../contract/errors.js";
import type { TerminalSize } from "../../contract/gateway.js";
import type { Locks } from "../../core/locks.js";
import type { Base, JobSpec, Machine, Resources, Terminal } from "../../sandbox/machine.js";
import { fileCalls } from "./file-calls.js";
import type { Handles } from "./handles.js";
import { received, type SentPolicy } from "./protocol.js";

export interface GuestParts {
  machine: Machine;
  handles: Handles;
  /** By guest. A call of an earlier connection may still be under way. */
  changes: Locks;
  knock(guest: string, connection: Duplex): void;
}

export function bothWays(stream: Duplex) {
  stream.allowHalfOpen = true;
  return { source: stream.iterator({ destroyOnReturn: false }), sink: stream, close: () => stream.destroy() };
}

/** Guests, their jobs and their network, as one connection may call them. The lead numbers the streams. */
export function guestCalls({ machine, handles, changes, knock }: GuestParts) {
  const { guests, processes, ports, egress } = machine;
  const kill = (job: string) => void processes.cancel(job).catch(() => {});
  return {
    boot: (guest: string, layers: string[], policy: SentPolicy | undefined, resources?: Resources, base?: Base) =>
      changes.run(guest, async () => {
        if (policy) await egress.setPolicy(guest, received(policy));
        await guests.boot(guest, layers, resources, base).catch(async (error) => {
          await egress.setPolicy(guest, { allowlists: [], secrets: [] });
          throw error;
        });
      }),
    limit: (guest: string, resources: Resources) => changes.run(guest, () => guests.limit(guest, resources)),
    stop: (guest: string, reason?: RefusalBody) => changes.run(guest, () => guests.stop(guest, reason)),
    isIdle: (guest: string) => guests.isIdle(guest),
    hasDirectory: (guest: string, path: string) => guests.hasDirectory(guest, path),

    /** No secret is kept for a guest that does not run here. */
    setPolicy: (guest: string, policy: SentPolicy) =>
      guests.isRunning(guest) ? egress.setPolicy(guest, received(policy)) : undefined,
    flush: () => egress.flush(),

    start: (job: JobSpec) => processes.start(job),
    /** Input that is cut short kills the job, which must not take it for whole. */
    startWithInput(job: JobSpec, handle: number) {
      const sink = processes.startWithInput(job);
      handles.open(handle, { sink, close: () => sink.writableEnded || sink.destroy() });
    },
    startPiped(job: JobSpec, input: number, output: number) {
      const { stdin: sink, stdout: source } = processes.startPiped(job);
      handles.open(input, { sink, close: () => sink.writableEnded || sink.destroyed || kill(job.id) });
      handles.open(output, { source, close: () => source.destroy() });
    },
    startOnTerminal: (job: JobSpec, size: TerminalSize, handle: number) =>
      handles.open(handle, bothWays(processes.startOnTerminal(job, size))),
    resize: (handle: number, size: TerminalSize) => (handles.sinkOf(handle) as Terminal | undefined)?.resize(size),
    wait: (job: string) => processes.wait(job),
    mask: (guest: string, masks: [string, string][]) => processes.mask(guest, masks),
    cancel: (job: string, graceMs?: number) => processes.cancel(job, graceMs),
    output(job: string, handle: number) {
      const left = new AbortController();
      handles.open(handle, { source: processes.output(job, left.signal), close: () => left.abort() });
    },
    written: (job: string, handle: number, part?: "end") =>
      handles.open(handle, { source: processes.written(job, part) }),
    forget: (job: string) => processes.forget(job),
    setAsideLog: (job: string) => processes.setAside(job),

    ...fileCalls(machine.files, handles),

    async dial(guest: string, port: number, handle: number) {
      const connection = await ports.dial(guest, port);
      if (connection) handles.open(handle, bothWays(connection));
      return connection !== undefined;
    },
    openDoor: (guest: string) => ports.openDoor(guest, (connection) => knock(guest, connection)),

    read: (handle: number) => handles.read(handle),
    write: (handle: number, data: Buffer | null) => handles.write(handle, data),
    close: (handle: number) => handles.close(handle),
  };
}
