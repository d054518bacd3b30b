/** When each workspace was last used: by a command, a terminal, a file transfer or a visitor, but not by a service. */
export class Activity {
  private readonly holds = new Map<string, number>();
  private readonly lastUse = new Map<string, number>();
  private readonly writes = new Map<string, number>();
  private readonly since = Date.now();

  /** The workspace is in use until the function that this returns is called. */
  hold(id: string): () => void {
    this.holds.set(id, (this.holds.get(id) ?? 0) + 1);
    let held = true;
    return () => {
      if (!held) return;
      held = false;
      this.lastUse.set(id, Date.now());
      const left = (this.holds.get(id) ?? 1) - 1;
      if (left > 0) this.holds.set(id, left);
      else this.holds.delete(id);
    };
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
    for (const each of [this.lastUse, this.writes]) each.delete(id);
  }

  isInUse(id: string): boolean {
    return this.holds.has(id);
  }

  idleMs(id: string, startedAtMs: number): number {
    return this.holds.has(id) ? 0 : Date.now() - Math.max(this.lastUse.get(id) ?? 0, startedAtMs, this.since);
  }
}
