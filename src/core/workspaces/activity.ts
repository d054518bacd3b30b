/** When each workspace was last used: by a command, a terminal, a file transfer or a visitor, but not by a service. */
export class Activity {
  private readonly holds = new Map<string, number>();
  private readonly lastUse = new Map<string, number>();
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

  isInUse(id: string): boolean {
    return this.holds.has(id);
  }

  idleMs(id: string, startedAtMs: number): number {
    return this.holds.has(id) ? 0 : Date.now() - Math.max(this.lastUse.get(id) ?? 0, startedAtMs, this.since);
  }
}
