import type { Denial } from "../../contract/jobs.js";
import type { TrafficEntry } from "../../contract/network.js";
import type { Egress, Traffic } from "../../sandbox/policy.js";
import type { Db, TrafficRow } from "../store/schema.js";

/** A guest can ask for any number of names. */
const entriesKept = 1000;
const denialsKept = 10;

const blank = { connections: 0, sent_bytes: 0, received_bytes: 0, secrets: [] as string[], reason: null };

function sum(earlier: Pick<TrafficEntry, keyof typeof blank>, later: TrafficEntry): TrafficEntry {
  return {
    ...later,
    connections: earlier.connections + later.connections,
    sent_bytes: earlier.sent_bytes + later.sent_bytes,
    received_bytes: earlier.received_bytes + later.received_bytes,
    secrets: [...new Set([...earlier.secrets, ...later.secrets])],
    reason: later.reason ?? earlier.reason,
  };
}

const entryOf = ({ workspace_id: _, secrets, ...row }: TrafficRow): TrafficEntry => ({
  ...row,
  secrets: JSON.parse(secrets),
});

/** Puts the newest last, and drops the oldest beyond `most`. */
function keep<Value>(map: Map<string, Value>, key: string, value: Value, most: number): Map<string, Value> {
  map.delete(key);
  map.set(key, value);
  if (map.size > most) map.delete(map.keys().next().value as string);
  return map;
}

/** Each workspace's totals by destination and verdict. They gather in memory, and are written every few seconds. */
export class TrafficLog {
  private unwritten = new Map<string, Map<string, TrafficEntry>>();
  private readonly denials = new Map<string, Map<string, Denial & { at: number }>>();

  constructor(
    private readonly db: Db,
    private readonly egress: Egress,
  ) {}

  add(
    workspaceId: string,
    { host, port, verdict, reason, connections, sentBytes, receivedBytes, secrets }: Traffic,
  ): void {
    const at = Date.now();
    const entries = this.unwritten.get(workspaceId) ?? new Map<string, TrafficEntry>();
    const key = `${host} ${port} ${verdict}`;
    const entry = {
      host,
      port,
      verdict,
      connections,
      sent_bytes: sentBytes,
      received_bytes: receivedBytes,
      secrets,
      reason: reason ?? null,
      last_at_ms: at,
    };
    this.unwritten.set(workspaceId, keep(entries, key, sum(entries.get(key) ?? blank, entry), entriesKept));
    if (verdict === "allowed") return;
    this.denials.set(
      workspaceId,
      keep(this.denials.get(workspaceId) ?? new Map(), host, { host, reason: reason ?? "", at }, denialsKept),
    );
  }

  /** The hosts that the workspace was last refused, from `time` on. */
  deniedSince(workspaceId: string, time: number): Denial[] {
    return [...(this.denials.get(workspaceId)?.values() ?? [])]
      .filter(({ at }) => at >= time)
      .map(({ host, reason }) => ({ host, reason }));
  }

  forget(workspaceId: string): void {
    this.denials.delete(workspaceId);
  }

  /** The latest first. */
  async read(workspaceId: string): Promise<TrafficEntry[]> {
    await this.write();
    return (await rowsOf(this.db, workspaceId).execute()).map(entryOf);
  }

  async write(): Promise<void> {
    await this.egress.flush();
    if (this.unwritten.size === 0) return;
    const gathered = this.unwritten;
    this.unwritten = new Map();
    await this.db.transaction().execute(async (db) => {
      for (const [workspace_id, entries] of gathered) {
        const living = db
          .selectFrom("workspaces")
          .select("id")
          .where((row) => row.and({ id: workspace_id, deleted_at_ms: null }));
        if (!(await living.executeTakeFirst())) continue;
        for (const entry of entries.values()) {
          const key = { workspace_id, host: entry.host, port: entry.port, verdict: entry.verdict };
          const old = await db
            .deleteFrom("traffic")
            .where((row) => row.and(key))
            .returningAll()
            .executeTakeFirst();
          const total = sum(old ? entryOf(old) : blank, entry);
          await db
            .insertInto("traffic")
            .values({ ...total, workspace_id, secrets: JSON.stringify(total.secrets) })
            .execute();
        }
        const [first] = await rowsOf(db, workspace_id).limit(1).offset(entriesKept).execute();
        if (first)
          await db
            .deleteFrom("traffic")
            .where("workspace_id", "=", workspace_id)
            .where("last_at_ms", "<=", first.last_at_ms)
            .execute();
      }
    });
  }
}

const rowsOf = (db: Db, workspaceId: string) =>
  db.selectFrom("traffic").selectAll().where("workspace_id", "=", workspaceId).orderBy("last_at_ms", "desc");
