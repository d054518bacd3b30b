// Clients that write all through a fault, and then hold what they saw against the fleet's promises.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { eventually, sh } from "../../support/server.js";
import { nodes } from "./cluster.js";
import { sql } from "./fleet.js";
import { runningOn } from "./workspaces.js";

/** A connection to a pod that has vanished is never closed. */
const patienceMs = 25_000;
const inTime = (work) => Promise.race([work, sleep(patienceMs, 0, { ref: false }).then(() => Promise.reject("late"))]);
const linesOf = (text) => text.split("\n").filter(Boolean);
const startsWith = (lines, first) => first.every((line, index) => lines[index] === line);

/** Appends rising numbers to one workspace's log. Each command gives the whole log back. */
class Writer {
  acknowledged = [];
  /** The log as last seen, and as it was in the newest seal that the fleet called durable. */
  seen = [];
  durable = [];
  recoveries = 0;
  wrongs = [];
  failures = [];

  constructor(workspace, pausesEvery) {
    Object.assign(this, { workspace, pausesEvery });
  }

  async run(isOver) {
    for (let number = 1; !isOver(); number++) {
      await this.step(number).catch((error) => this.failures.push(error));
      await sleep(250);
    }
  }

  async step(number) {
    const { workspace } = this;
    const { exit_code, stdout } = await inTime(workspace.run(["sh", "-ec", `echo ${number} >>log; cat log`]));
    if (exit_code !== 0) return;
    this.acknowledged.push(String(number));
    const [before, log] = [this.seen, linesOf(stdout)];
    this.seen = log;
    if (!startsWith(log, this.durable)) this.wrongs.push(`${this.durable} was durable, and the log is ${log}`);
    if (!startsWith(log, before)) this.recoveries++;
    if (number % this.pausesEvery !== 0) return;
    await inTime(workspace.pause());
    await sleep(400);
    const { durable, recovery } = await inTime(workspace.status());
    // After a recovery, `durable` may speak of an older snapshot.
    if (durable && recovery?.at_ms === this.recoveredAt) this.durable = log;
    this.recoveredAt = recovery?.at_ms;
  }

  async check(client) {
    const { workspace } = this;
    const log = linesOf(await sh(workspace, "cat log"));
    expect(this.wrongs).toEqual([]);
    expect(log.slice(0, this.seen.length)).toEqual(this.seen);
    expect(new Set(log).size, "no command ran twice").toBe(log.length);

    const events = await allEvents(workspace);
    const of = (kind) => events.filter((event) => event.kind === kind);
    expect(this.recoveries, "the log goes back only with a recovery").toBeLessThanOrEqual(of("recovered").length);
    const leases = events.filter(({ kind }) => kind === "started" || kind === "stopped");
    const oneAtATime = leases.map((_, index) => [index % 2 ? "stopped" : "started", 1 + Math.floor(index / 2)]);
    expect(leases.map(({ kind, data }) => [kind, data.fencing_token])).toEqual(oneAtATime);

    const kept = new Set(log);
    for (const { data } of of("salvaged")) {
      const fork = client.workspace(data.fork_id);
      for (const line of linesOf(await sh(fork, "cat log"))) kept.add(line);
      await fork.pause();
    }
    const nowhere = this.acknowledged.filter((line) => !kept.has(line));
    expect(nowhere, "each write is in the workspace or in its recovered fork").toEqual([]);
  }
}

export async function allEvents(workspace, after = 0) {
  const page = await workspace.events(after);
  return page.length > 0 ? [...page, ...(await allEvents(workspace, page.at(-1).seq))] : [];
}

/** On each node: one workspace that pauses often, one that seldom does, and one that only the captures save. */
export async function startLoad(client) {
  const writers = [];
  for (const { name } of nodes) {
    const workspaces = await runningOn(name, client, 3);
    writers.push(...workspaces.map((workspace, index) => new Writer(workspace, [3, 11, Infinity][index])));
  }
  let isOver = false;
  const running = Promise.all(writers.map((writer) => writer.run(() => isOver)));
  const load = {
    writers,
    /** Resolves once each writer has had a few more writes acknowledged. */
    async progress(which = writers) {
      const counts = () => which.map(({ acknowledged }) => acknowledged.length);
      const before = counts();
      const isStuck = (_, index) => counts()[index] < before[index] + 3;
      const stuck = () => which.filter(isStuck).map(({ failures }) => String(failures.at(-1)));
      await eventually(() => expect(stuck()).toEqual([]), 150_000);
    },
    async stop() {
      isOver = true;
      await running;
    },
    /** Call it once all is mended. */
    async check() {
      await load.progress();
      await load.stop();
      await eventually(async () => expect(await sql("select * from stranded")).toEqual([]), 60_000);
      for (const writer of writers) await writer.check(client);
      const failures = writers.flatMap(({ failures }) => failures);
      expect(failures.filter(({ code }) => code === "internal_error")).toEqual([]);
      await eventually(async () => expect((await client.fsck()).findings).toEqual([]), 30_000);
    },
  };
  await eventually(() => expect(writers[0].durable.length * writers[3].durable.length).toBeGreaterThan(0), 60_000);
  return load;
}
