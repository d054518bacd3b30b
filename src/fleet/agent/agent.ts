import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { type RefusalBody, refusal } from "../../contract/errors.js";
import { version } from "../../contract/version.js";
import type { Blobs } from "../../core/blobs/blobs.js";
import { Locks } from "../../core/locks.js";
import type { Log } from "../../core/log.js";
import type { Machine } from "../../sandbox/machine.js";
import type { Traffic } from "../../sandbox/policy.js";
import { Channel } from "../channel/channel.js";
import { diskCalls } from "./disk-calls.js";
import { bothWays, guestCalls } from "./guest-calls.js";
import { Handles } from "./handles.js";
import type { Greeting, Notices } from "./protocol.js";

/** Reports of traffic that wait for a lead. */
const mostUntold = 10_000;

interface Parts {
  machine: Machine;
  log: Log;
  leaseMs: number;
  /** The layer of this release's base image, which the machine has. */
  baseImage: string;
  blobsOf(homeId: string): Blobs;
  /** Records whose layers the disk holds, and resolves to since when. @throws if it holds another fleet's. */
  claim(homeId: string, nowMs: number): Promise<number>;
}

export type Calls = ReturnType<Agent["callsFor"]> & {
  hello(greeting: Greeting): ReturnType<Agent["describe"]>;
};

/**
 * Serves one machine to the fleet's lead. It decides nothing but this: guests run only for as long as a lead renews the
 * node's lease. It has no way to the database, so nothing that it writes counts until a lead has committed it.
 */
export class Agent {
  private readonly changes = new Locks();
  private readonly untold: Traffic[] = [];
  private readonly startedAtMs = Date.now();
  private session: { channel: Channel<Notices>; handles: Handles } | undefined;
  private epoch = 0;
  private lapse: NodeJS.Timeout | undefined;
  private hasLease = false;
  private isEnding = false;
  private dismiss = () => {};
  private fetchedBytes = 0;
  /** The lead's own handles are above 0. */
  private lastHandle = 0;

  constructor(private readonly parts: Parts) {
    parts.machine.egress.open((traffic) => {
      if (this.session) this.session.channel.notify("traffic", traffic);
      else if (this.untold.length < mostUntold) this.untold.push(traffic);
    });
    // For the guests of an earlier agent, where those outlive it.
    this.renew(parts.leaseMs);
  }

  accept(socket: WebSocket): void {
    const channel = new Channel<Notices>(socket);
    const handles = new Handles();
    const hello = async ({ epoch, homeId, nowMs, keep }: Greeting) => {
      const claimedAtMs = await this.changes.run("", async () => {
        if (epoch < this.epoch) throw new Error(`it obeys a later lead (epoch ${this.epoch}, not ${epoch})`);
        const sinceMs = await this.parts.claim(homeId, nowMs);
        this.epoch = epoch;
        return sinceMs;
      });
      this.session?.channel.close();
      this.session = { channel, handles };
      channel.serve(this.callsFor(handles, homeId));
      const kept = new Set(keep);
      void this.stopGuests((guest) => !kept.has(guest), "The node was cut off, and the workspace has moved on.");
      for (const traffic of this.untold.splice(0)) channel.notify("traffic", traffic);
      return this.describe(claimedAtMs);
    };
    channel.serve({ hello });
    void channel.closed.then(() => {
      handles.closeAll();
      if (this.session?.channel === channel) this.session = undefined;
    });
  }

  /**
   * Waits for the lead to seal this node's workspaces and send their layers, so that they can wake elsewhere. With no
   * lead, their files stay for the next agent.
   */
  async end(): Promise<void> {
    this.isEnding = true;
    if (this.hasLease) await new Promise<void>((resolve) => (this.dismiss = resolve));
    clearTimeout(this.lapse);
    await this.changes.drained();
    await this.stopGuests(() => true, "The node's agent was stopped.");
    this.session?.channel.close();
  }

  async describe(claimedAtMs: number) {
    const { machine, baseImage } = this.parts;
    const { disks, guests, processes, ports, egress, limitations, unenforced } = machine;
    // A new lead does not know which layers they are, and could have one deleted.
    disks.forgetCaptures?.();
    const [{ layers, drafts }, jobs] = await Promise.all([disks.list(), processes.list()]);
    const everyPort = Array.from({ length: 65_536 }, (_, port) => port);
    return {
      version,
      encrypts: true,
      startedAtMs: this.startedAtMs,
      claimedAtMs,
      clockMs: performance.now(),
      baseImage,
      limitations,
      unenforced,
      idCount: guests.idCount,
      door: ports.door,
      reservedPorts: everyPort.filter((port) => ports.isReserved(port)),
      registries: egress.registries,
      running: guests.list().filter((guest) => guests.isRunning(guest)),
      layers,
      drafts,
      jobs,
      space: disks.space(),
    };
  }

  callsFor(handles: Handles, homeId: string) {
    const { machine, blobsOf } = this.parts;
    const { changes } = this;
    const blobs = blobsOf(homeId);
    const countFetched = (bytes: number) => (this.fetchedBytes += bytes);
    const calls = guestCalls({ machine, handles, changes, knock: (guest, socket) => this.knock(guest, socket) });
    return {
      ...calls,
      ...diskCalls({ machine, handles, changes, blobs, countFetched }),
      boot: (...args: Parameters<typeof calls.boot>) => {
        if (this.hasLease) return calls.boot(...args);
        throw refusal("node_draining", { detail: "The node's lease has lapsed.", remedy: "Try again." });
      },
      /** Extends the lease to `untilMs` by this node's clock. Of the guests that the lead takes to run, it says which do not. */
      beat: (untilMs: number, running: string[]) => {
        if (untilMs > performance.now()) this.renew(untilMs - performance.now());
        const { guests, disks } = machine;
        return {
          dead: running.filter((guest) => !guests.isRunning(guest)),
          idle: running.filter((guest) => guests.idleSince(guest) !== undefined),
          space: disks.space(),
          fetchedBytes: this.fetchedBytes,
          isEnding: this.isEnding,
          clockMs: performance.now(),
        };
      },
      dismiss: () => this.dismiss(),
    };
  }

  private renew(leaseMs: number): void {
    this.hasLease = true;
    clearTimeout(this.lapse);
    this.lapse = setTimeout(async () => {
      this.hasLease = false;
      this.dismiss();
      const detail = "The node's lease lapsed, since it was cut off from the fleet or the fleet from its database.";
      await this.stopGuests(() => true, detail);
      // One that was booting then.
      await this.changes.drained();
      await this.stopGuests(() => !this.hasLease, detail);
    }, leaseMs);
  }

  private async stopGuests(isDoomed: (guest: string) => boolean, detail: string): Promise<void> {
    const { machine, log } = this.parts;
    const reason: RefusalBody = refusal("node_draining", { detail, remedy: "Run the command again." }).body;
    const doomed = machine.guests.list().filter(isDoomed);
    if (doomed.length > 0) log.error({ guests: doomed }, `stopping guests: ${detail}`);
    const stop = (guest: string) => this.changes.run(guest, () => machine.guests.stop(guest, reason));
    await Promise.all(doomed.map((guest) => stop(guest).catch((err) => log.error({ err, guest }, "could not stop"))));
  }

  private knock(guest: string, connection: Duplex): void {
    if (!this.session) return void connection.destroy();
    this.session.handles.open(--this.lastHandle, bothWays(connection));
    this.session.channel.notify("knock", guest, this.lastHandle);
  }
}
