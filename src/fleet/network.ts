import type { Duplex } from "node:stream";
import { refusal } from "../contract/errors.js";
import { hashOf } from "../core/accounts/tokens.js";
import { atMost } from "../core/patience.js";
import type { Ports } from "../sandbox/machine.js";
import type { Egress, GuestPolicy, Traffic } from "../sandbox/policy.js";
import { toSend } from "./agent/protocol.js";
import type { FleetGuests } from "./guests.js";
import type { Nodes } from "./nodes/nodes.js";
import { newHandle, RemoteStream } from "./nodes/streams.js";

const flushPatienceMs = 1000;

/** The proxy and the broker are on the nodes. Each is sent the policies and secrets of its own guests, and no others. */
export class FleetNetwork implements Ports, Egress {
  private readonly doors = new WeakMap<object, (connection: Duplex) => void>();
  /** A hash of what was last sent for each policy. */
  private readonly sent = new WeakMap<GuestPolicy, string>();
  private readonly early: Traffic[] = [];
  private report = (traffic: Traffic): void => void this.early.push(traffic);

  constructor(
    private readonly nodes: Nodes,
    private readonly guests: FleetGuests,
  ) {
    const placedOn = (node: unknown, guest: string) => {
      const placed = guests.placed.get(guest);
      return placed?.node === node ? placed : undefined;
    };
    nodes.on("traffic", (node, traffic) => placedOn(node, traffic.guest) && this.report(traffic));
    nodes.on("knock", (node, line, guest, handle) => {
      const accept = this.doors.get(placedOn(node, guest) ?? {});
      if (accept) accept(new RemoteStream(Promise.resolve(line), handle));
      else line.notify("close", handle);
    });
    nodes.on("greeted", (node) => {
      for (const [guest] of guests.on(node)) void this.send(guest, true);
    });
  }

  get door(): string {
    return this.nodes.newest()?.door ?? "";
  }

  get registries(): string[] {
    return this.nodes.newest()?.registries ?? [];
  }

  isReserved(port: number): boolean {
    return this.nodes.all().some(({ hello }) => hello?.reservedPorts.includes(port));
  }

  async dial(guest: string, port: number): Promise<Duplex | undefined> {
    const [line, handle] = [await this.guests.running(guest)?.line(), newHandle()];
    if (!(await line?.call("dial", guest, port, handle)) || !line) return undefined;
    return new RemoteStream(Promise.resolve(line), handle, { allowHalfOpen: false });
  }

  async openDoor(guest: string, accept: (connection: Duplex) => void): Promise<void> {
    const placed = this.guests.placed.get(guest);
    if (!placed?.runs) throw refusal("workspace_unavailable");
    if (!this.doors.has(placed)) this.doors.set(placed, accept);
    await placed.node.insist("openDoor", guest);
  }

  /** A node that does not answer is not waited for. It gets the policy when it is back, or else its lease lapses. */
  setPolicy(guest: string, policy: GuestPolicy): Promise<void> {
    this.guests.policies.set(guest, policy);
    return this.send(guest, true);
  }

  /** For secrets that stand for a variable or a file, which can change at any time. */
  async refresh(): Promise<void> {
    const brokering = [...this.guests.policies].filter(([, { secrets }]) => secrets.length > 0);
    await Promise.all(brokering.map(([guest]) => this.send(guest, false)));
  }

  open(report: (traffic: Traffic) => void): void {
    this.report = report;
    for (const traffic of this.early.splice(0)) report(traffic);
  }

  flush(): Promise<void> {
    const reachable = this.nodes.all().filter(({ isReachable }) => isReachable);
    return atMost(flushPatienceMs, Promise.allSettled(reachable.map((node) => node.call("flush"))));
  }

  private async send(guest: string, evenIfSame: boolean): Promise<void> {
    const [node, policy] = [this.guests.running(guest), this.guests.policies.get(guest)];
    if (!node?.isReachable || !policy) return;
    const sending = toSend(policy);
    const hash = hashOf(JSON.stringify(sending));
    if (!evenIfSame && this.sent.get(policy) === hash) return;
    this.sent.set(policy, hash);
    await node.call("setPolicy", guest, sending).catch(() => {});
  }
}
