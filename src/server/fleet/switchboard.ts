import { setMaxListeners } from "node:events";
import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { refusal } from "../../contract/errors.js";
import { refuseUpgrade } from "../refusals.js";
import type { Health } from "../watch/health.js";
import type { LeadRow } from "./lead-row.js";
import { type Arrival, join, type Relay } from "./relay.js";

interface Parts {
  relay: Relay;
  log: Logger;
  leadWaitMs: number;
  arrivalMs: number;
  /** Has this replica's own server read the connection. */
  enter(socket: Socket, isSecure: boolean): void;
  isLink(host: string | undefined): boolean;
}

const [firstRetryMs, lastRetryMs] = [20, 500];
/** The kubelet waits a second for a probe, by default. */
const probeMs = 500;

/** Sends each connection to whoever leads: this replica's own core, or another replica. */
export class Switchboard {
  isDraining = false;
  /** The connections that this replica's own core has. */
  readonly served = new Set<Socket>();
  /** Set while this replica's own core serves. */
  private health: Health | undefined;
  /** Set while this replica leads, and its core is starting. */
  private starting: Promise<void> | undefined;
  private row: LeadRow | undefined;
  private hasDatabase = false;
  /** Aborts when another replica takes the lead. */
  private term = newTerm();
  private reachedAt = Number.NEGATIVE_INFINITY;
  private complaint = "";

  constructor(private readonly parts: Parts) {}

  /** With no word from the database, the last lead is still the best guess. */
  follow(row: LeadRow | undefined): void {
    this.hasDatabase = row !== undefined;
    if (!row) return;
    if (row.epoch !== this.row?.epoch) {
      this.term.abort();
      this.term = newTerm();
    }
    this.row = row;
  }

  /** Connections wait for `start`, and then go to this replica's own core. */
  serveAfter(start: Promise<Health>): Promise<void> {
    this.starting = start.then((health) => {
      [this.health, this.starting] = [health, undefined];
    });
    return this.starting;
  }

  stopServing(): void {
    this.health = undefined;
  }

  private get isServing(): boolean {
    return this.health !== undefined;
  }

  readonly serves = async (): Promise<boolean> => {
    await this.starting?.catch(() => {});
    return this.isServing;
  };

  readonly take = (socket: Socket, isSecure: boolean): void => {
    this.served.add(socket.once("close", () => this.served.delete(socket)));
    this.parts.enter(socket, isSecure);
  };

  readonly accept = (socket: Socket, isSecure: boolean): void => {
    const close = () => socket.destroy();
    const timer = setTimeout(close, this.parts.arrivalMs);
    socket.on("error", () => {}).once("close", () => clearTimeout(timer));
    socket.once("end", close).once("data", (head: Buffer) => {
      clearTimeout(timer);
      socket.off("end", close).pause().unshift(head);
      // A probe asks about this replica, on a connection of its own, and often from no trusted proxy's address.
      const [, method, probe] = /^(GET|HEAD) \/(healthz|readyz)[ ?]/.exec(head.toString("latin1", 0, 16)) ?? [];
      if (probe && !this.isForLink(head)) void this.answer(socket, probe, method === "GET");
      else void this.pass(socket, { address: socket.remoteAddress ?? "", isSecure });
    });
  };

  private isForLink(head: Buffer): boolean {
    return this.parts.isLink(/\r\nhost:[ \t]*(\S*)/i.exec(head.toString("latin1"))?.[1]);
  }

  private async pass(client: Socket, arrival: Arrival): Promise<void> {
    const { leadWaitMs, arrivalMs } = this.parts;
    const deadline = performance.now() + leadWaitMs;
    for (let retryMs = firstRetryMs; !client.destroyed; retryMs = Math.min(2 * retryMs, lastRetryMs)) {
      if (this.isServing) {
        this.take(client, arrival.isSecure);
        return void client.resume();
      }
      const leftMs = deadline - performance.now();
      if (leftMs <= 0) return refuseUpgrade(client.resume(), this.noLead());
      const { signal } = this.term;
      const lead = await this.dial(arrival, leftMs);
      if (lead) return client.destroyed ? void lead.destroy() : join(client, lead, arrivalMs);
      await Promise.race([sleep(retryMs, undefined, { signal }), ...(this.starting ? [this.starting] : [])]).catch(
        () => {},
      );
    }
  }

  private async dial(arrival: Arrival, withinMs: number): Promise<Socket | undefined> {
    const { row, term } = this;
    if (!row?.place || this.starting || this.isServing) return undefined;
    try {
      const lead = await this.parts.relay.dial(row.place, arrival, withinMs, term.signal);
      [this.reachedAt, this.complaint] = [performance.now(), ""];
      return lead;
    } catch (error) {
      const cause = (error as Error).message;
      if (cause !== this.complaint && !term.signal.aborted)
        this.parts.log.warn({ lead: row.place, cause }, "cannot reach the lead");
      this.complaint = cause;
      return undefined;
    }
  }

  private noLead() {
    const why = !this.hasDatabase
      ? "The fleet's database does not answer."
      : this.row?.isRestoring
        ? "A backup is being restored."
        : "The last one does not answer, or the next is still starting.";
    const detail = `No replica took this request within ${this.parts.leadWaitMs / 1000} s. ${why}`;
    return refusal("no_lead", { detail });
  }

  /** It stays ready through a takeover, so that clients wait here and are not turned away by the load balancer. */
  private async readiness(): Promise<string> {
    if (this.isDraining) return "draining";
    if (this.health) {
      this.reachedAt = performance.now();
      return this.health.readiness();
    }
    if (!this.hasDatabase) return "store_unavailable";
    (await this.dial({ address: "127.0.0.1", isSecure: false }, probeMs))?.destroy();
    return performance.now() - this.reachedAt < this.parts.leadWaitMs ? "ready" : "no_lead";
  }

  private async answer(socket: Socket, probe: string, hasBody: boolean): Promise<void> {
    const status = probe === "healthz" ? "ok" : await this.readiness();
    const [code, body] = [["ok", "ready"].includes(status) ? 200 : 503, JSON.stringify({ status })];
    const head = [
      `HTTP/1.1 ${code} ${STATUS_CODES[code]}`,
      ...["connection: close", "cache-control: no-store", "content-type: application/json"],
      `content-length: ${body.length}`,
    ];
    socket.resume().end(`${head.join("\r\n")}\r\n\r\n${hasBody ? body : ""}`, () => socket.destroy());
  }
}

function newTerm(): AbortController {
  const term = new AbortController();
  setMaxListeners(0, term.signal);
  return term;
}
