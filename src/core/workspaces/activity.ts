import type { Db, WorkspaceRow } from "../store/schema.js";

/**
 * When each workspace was last used: by a command, a terminal, a write or a visitor, but not by a service. A reader of
 * its files keeps it from pausing too, and is no use otherwise.
 */
export class Activity {
  private readonly holds = new Map<string, number>();
  /** The holds that are no reader's. */
  private readonly users = new Map<string, number>();
  /** When a user's hold last ended, and the workspaces whose rows lack that. */
  private readonly used = new Map<string, number>();
  private readonly unsaved = new Set<string>();
  private readonly lastHold = new Map<string, number>();
  private readonly writes = new Map<string, number>();
  private readonly since = Date.now();

  /** The workspace is in use until the function that this returns is called. */
  hold(id: string, by: "user" | "reader" = "user"): () => void {
    const counts = by === "user" ? [this.holds, this.users] : [this.holds];
    for (const each of counts) add(each, id, 1);
    let held = true;
    return () => {
      if (!held) return;
      held = false;
      this.lastHold.set(id, Date.now());
      for (const each of counts) add(each, id, -1);
      if (by === "reader") return;
      this.used.set(id, Date.now());
      this.unsaved.add(id);
    };
  }

  /** Null if it has never been used. */
  usedAt({ id, used_at_ms }: WorkspaceRow): number | null {
    return this.users.has(id) ? Date.now() : (this.used.get(id) ?? used_at_ms);
  }

  /** Writes the times of last use to the rows, so that the next server has them. */
  async save(db: Db): Promise<void> {
    for (const id of new Set([...this.unsaved, ...this.users.keys()])) {
      const used_at_ms = this.users.has(id) ? Date.now() : this.used.get(id);
      if (used_at_ms) await db.updateTable("workspaces").set({ used_at_ms }).where("id", "=", id).execute();
      if (this.used.get(id) === used_at_ms) this.unsaved.delete(id);
    }
  }

  /** From now on, counts the workspace's pushes and writes of files. */
  countWrites(id: string): void {
    this.writes.set(id, 0);
  }

  wrote(id: string): void {
    if (this.writes.has(id)) this.writes.set(id, (this.writes.get(id) ?? 0) + 1);
  }

  /** Ends the count. Undefined if this server kept none. */
  takeWrites(id: string): number | undefined {
    const count = this.writes.get(id);
    this.writes.delete(id);
    return count;
  }

  forget(id: string): void {
    for (const each of [this.lastHold, this.used, this.unsaved, this.writes]) each.delete(id);
  }

  isInUse(id: string): boolean {
    return this.holds.has(id);
  }

  idleMs(id: string, startedAtMs: number): number {
    return this.holds.has(id) ? 0 : Date.now() - Math.max(this.lastHold.get(id) ?? 0, startedAtMs, this.since);
  }
}

function add(counts: Map<string, number>, id: string, step: number): void {
  const count = (counts.get(id) ?? 0) + step;
  if (count > 0) counts.set(id, count);
  else counts.delete(id);
}
