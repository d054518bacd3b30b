import { randomUUID } from "node:crypto";
import { rmSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { crashPoint } from "../crash-points.js";
import { type Identity, type Layout, parts } from "../layout.js";
import { runProgram } from "../run-program.js";
import { writeDelta } from "./delta.js";
import { compare, list, stampNow, weightOf } from "./listing.js";
import type { Shelf } from "./shelf.js";

export type WhileFrozen = (guest: string, work: () => Promise<void>) => Promise<void>;

/** ext4, XFS and Btrfs. On tmpfs, say, a write through a mapping may leave no trace in a ctime. */
const datingEveryWrite = [0xef53, 0x58465342, 0x9123683e];

/** A whole copy of a draft, which later captures need only add to. */
interface Base {
  layer: string;
  /** The file that lists the draft as it was then. */
  listing: string;
  /** What deltas may yet cost. Each repeats the one before, so once they add up to a whole copy, one is due. */
  credit: number;
}

/** Copies the drafts of running guests. A new server knows no bases, and starts with whole copies. */
export class Captures {
  private readonly bases = new Map<string, Base>();

  constructor(
    private readonly layout: Layout,
    private readonly identity: Identity,
    private readonly shelf: Shelf,
    private readonly whileFrozen: WhileFrozen,
  ) {}

  async take(guest: string, layer: string): Promise<string[]> {
    const draft = this.shelf.viewed(this.layout.drafts, guest);
    const base = this.bases.get(guest);
    const listing = join(this.layout.scratch, randomUUID());
    let isDelta = false;
    try {
      await this.shelf.make(layer, async (into) => {
        // So that the flush in a whole copy keeps the guest waiting for less.
        if (!base) await this.shelf.flush();
        await this.whileFrozen(guest, async () => {
          crashPoint("guest-frozen");
          isDelta = base !== undefined && (await this.copyChanges(draft, base, into, listing));
          if (!isDelta) await this.copyAll(draft, into, listing);
        });
      });
      if (base && isDelta) return [base.layer, layer];
      this.forget(guest);
      if (datingEveryWrite.includes(statfsSync(draft).type)) {
        this.bases.set(guest, { layer, listing, credit: await weightOf(listing) });
      }
      return [layer];
    } finally {
      if (this.bases.get(guest)?.listing !== listing) rmSync(listing, { force: true });
    }
  }

  /** The layers that later captures may build on. */
  inUse(): Set<string> {
    return new Set([...this.bases.values()].map(({ layer }) => layer));
  }

  baseOf(guest: string): string | undefined {
    return this.bases.get(guest)?.layer;
  }

  forgetAll(): void {
    for (const guest of this.bases.keys()) this.forget(guest);
  }

  forget(guest: string): void {
    const base = this.bases.get(guest);
    this.bases.delete(guest);
    if (base) rmSync(base.listing, { force: true });
  }

  private async copyAll(draft: string, into: string, listing: string): Promise<void> {
    const stamp = join(into, "stamp");
    stampNow(stamp);
    // A write to a mapped page changes the ctime only if the page was clean.
    await this.shelf.flush();
    await list(draft, listing, stamp);
    rmSync(stamp);
    await runProgram("cp", ["-a", "--reflink=auto", "--", ...parts, into], { cwd: draft });
  }

  private async copyChanges(draft: string, base: Base, into: string, listing: string): Promise<boolean> {
    await list(draft, listing);
    const changes = await compare(base.listing, listing);
    if (!changes) return false;
    // What has gone counts too: its copy takes up room for as long as it is built on.
    for (const [path, { weight }] of changes.before) if (!changes.after.has(path)) base.credit -= weight;
    for (const { weight } of changes.after.values()) base.credit -= weight;
    const where = { draft, base: this.shelf.viewed(this.layout.layers, base.layer), into };
    return base.credit > 0 && writeDelta(changes, where, this.identity);
  }
}
