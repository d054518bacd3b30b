import { AggregatorRegistry, Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { NodeStatus } from "../../contract/nodes.js";
import { lastBackupAt, lastFailure } from "../../core/backups/last.js";
import type { Db } from "../../core/store/schema.js";
import type { Services } from "../services.js";
import { latencyBounds, type Requests } from "./requests.js";

const ofProcess = new Registry();
collectDefaultMetrics({ register: ofProcess });

/** The figures of this moment, in Prometheus's text format. */
export async function scrape({ requests, db, core, settings, certificate }: Services): Promise<Response> {
  const registry = new Registry();
  const about = <Label extends string>(name: string, help: string, ...labelNames: Label[]) => ({
    name: `coppice_${name}`,
    help,
    labelNames,
    registers: [registry],
  });

  const answered = new Counter(about("http_requests_total", "Requests that have ended.", "route", "method", "status"));
  for (const [route, { answers }] of requests.routes) {
    for (const [answer, count] of answers) answered.labels(route, ...answer.split(" ")).inc(count);
  }
  const refusals = new Counter(about("refusals_total", "Refusals, by their code.", "code"));
  for (const [code, count] of requests.refusals) refusals.inc({ code }, count);
  new Gauge(about("http_requests_open", "Requests, streams and sockets that are open.")).set(requests.open);

  const { jobs, ...states } = await census(db);
  const workspaces = new Gauge(about("workspaces", "Workspaces, by their state.", "state"));
  for (const [state, count] of Object.entries(states)) workspaces.set({ state }, count);
  new Gauge(about("jobs_running", "Jobs that run, those of services included.")).set(jobs);

  if (core.nodes.isFleet) {
    const nodes = await core.nodes.list();
    const byState = new Gauge(about("nodes", "Nodes, by their state.", "state"));
    for (const state of NodeStatus.shape.state.options) byState.set({ state }, 0);
    for (const { state } of nodes) byState.inc({ state });
    const unsent = new Gauge(about("layers_unsent", "Layers that a node has and the storage does not yet.", "node"));
    for (const { name, cache } of nodes) if (cache) unsent.set({ node: name }, cache.unsent);
  }

  if (settings.storage.backups) {
    const wholeAtMs = (await lastBackupAt(db)) ?? 0;
    new Gauge(about("backup_last_whole_seconds", "When the newest whole backup was made.")).set(wholeAtMs / 1000);
    new Gauge(about("backup_failing", "1 if the newest backup failed or is incomplete.")).set(
      (await lastFailure(db)) ? 1 : 0,
    );
  }

  const expiresAtMs = certificate()?.expiresAtMs;
  if (expiresAtMs) {
    new Gauge(about("tls_certificate_expiry_seconds", "When the certificate in use expires.")).set(expiresAtMs / 1000);
  }

  const all = Registry.merge([registry, latencies(requests), ofProcess]);
  return new Response(await all.metrics(), {
    headers: { "content-type": all.contentType, "cache-control": "no-store" },
  });
}

/** A `Histogram` takes only single observations. `aggregate` is the way in for one that was counted elsewhere. */
function latencies({ routes }: Requests): Registry {
  const name = "coppice_http_request_duration_seconds";
  const values = [...routes].flatMap(([route, tally]) => {
    let count = 0;
    const buckets = tally.latencies.map((inSlot, slot) => {
      count += inSlot;
      return { metricName: `${name}_bucket`, labels: { route, le: latencyBounds[slot] ?? "+Inf" }, value: count };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels: { route }, value: tally.seconds },
      { metricName: `${name}_count`, labels: { route }, value: count },
    ];
  });
  const help = "The time from a request's headers to the end of its answer.";
  return AggregatorRegistry.aggregate([[{ name, help, type: "histogram", aggregator: "sum", values }]]);
}

async function census(db: Db) {
  const count = db.fn.countAll<number>().as("count");
  const workspaces = db.selectFrom("workspaces").select(count).where("deleted_at_ms", "is", null);
  const unarchived = workspaces.where("archived_at_ms", "is", null);
  const queries = [
    unarchived,
    unarchived.where("head_snapshot_id", "is", null).where("fencing_token", "=", 0),
    workspaces.where("archived_at_ms", "is not", null),
    db.selectFrom("leases").select(count).where("ended_at_ms", "is", null),
    db.selectFrom("jobs").select(count).where("outcome", "is", null).where("queued", "=", 0),
  ];
  const rows = await Promise.all(queries.map((query) => query.executeTakeFirstOrThrow()));
  const [live = 0, never_started = 0, archived = 0, running = 0, jobs = 0] = rows.map((row) => Number(row.count));
  return { never_started, running, paused: Math.max(0, live - never_started - running), archived, jobs };
}
