import type { Db, Tables } from "../../core/store/schema.js";
import type { Below } from "../../sandbox/machine.js";

export type Stored = Tables["stored"];
export type Sent = { digest: string; bytes: number; size_bytes: number; isEncrypted: boolean; leftOut?: number };

/** The bucket's folder for one fleet. Each sweeps its own, so two can share a bucket with each other and with backups. */
export const folderOf = (homeId: string) => `fleet-${homeId}`;

export function storeRows(db: Db, rows: Stored[]) {
  const columns = ["digest", "bytes", "size_bytes", "node", "below", "set_aside", "encrypted", "left_out"] as const;
  return db
    .insertInto("stored")
    .values(rows)
    .onConflict((conflict) =>
      conflict
        .column("name")
        .doUpdateSet((row) => Object.fromEntries(columns.map((name) => [name, row.ref(`excluded.${name}`)]))),
    )
    .execute();
}

export const sentRow = (name: string, kind: Stored["kind"], sent: Sent): Stored => ({
  name,
  kind,
  digest: sent.digest,
  bytes: sent.bytes,
  size_bytes: sent.size_bytes,
  node: null,
  below: null,
  set_aside: 0,
  encrypted: sent.isEncrypted ? 1 : 0,
  left_out: sent.leftOut ?? 0,
});

/** Every layer of the fleet: the blob that holds it, or until there is one, the node that made it. */
export class Catalogue {
  private readonly rows = new Map<string, Stored>();
  private readonly waiting = new Map<string, Stored>();
  private readonly aside = new Map<string, Stored>();

  constructor(private readonly db: Db) {}

  async load(): Promise<void> {
    for (const row of await this.db.selectFrom("stored").selectAll().where("kind", "=", "layer").execute())
      this.hold(row);
  }

  get(layer: string): Stored | undefined {
    return this.rows.get(layer);
  }

  names(): string[] {
    return [...this.rows.keys()];
  }

  unsent(): Stored[] {
    return [...this.waiting.values()];
  }

  setAsideNames(): string[] {
    return [...this.aside.keys()];
  }

  /** A layer is packed against what lies below it, so those stay until it is sent. */
  neededToSend(): string[] {
    return this.unsent().flatMap((row) => layersIn(belowOf(row)));
  }

  async add(name: string, node: string, below: Below | null): Promise<void> {
    if (this.rows.has(name)) return;
    const blank = { digest: null, bytes: 0, size_bytes: 0, set_aside: 0, encrypted: 0, left_out: 0 } as const;
    await this.write({ name, kind: "layer", ...blank, node, below: below && JSON.stringify(below) });
  }

  /** For a blob that no row named. */
  async addSetAside(row: Stored): Promise<void> {
    const aside: Stored = { ...row, set_aside: 1 };
    await (row.kind === "layer" ? this.write(aside) : storeRows(this.db, [aside]));
  }

  /** A layer that was removed meanwhile stays so. */
  async noteSent(layer: string, sent: Sent): Promise<void> {
    const row = sentRow(layer, "layer", sent);
    await this.db.updateTable("stored").set(row).where("name", "=", layer).where("set_aside", "=", 0).execute();
    if (this.rows.has(layer)) this.hold(row);
  }

  /** For every layer and log that the blob `clear` holds. */
  async noteEncrypted(clear: string, { digest, bytes }: Pick<Sent, "digest" | "bytes">): Promise<void> {
    const change = { digest, bytes, encrypted: 1 } as const;
    const update = this.db.updateTable("stored").set(change).where("digest", "=", clear);
    for (const { name } of await update.returning("name").execute()) {
      const row = this.rows.get(name) ?? this.aside.get(name);
      if (row) this.hold({ ...row, ...change });
    }
  }

  async remove(layer: string): Promise<void> {
    if (!this.rows.has(layer)) return;
    // First, so that from here on nobody takes it to be there.
    this.forget(layer);
    await this.db.deleteFrom("stored").where("name", "=", layer).execute();
  }

  /** Its blob is kept. */
  async setAside(layer: string, set_aside: 0 | 1 = 1): Promise<void> {
    const row = this.rows.get(layer) ?? this.aside.get(layer);
    if (row) await this.write({ ...row, set_aside });
  }

  private async write(row: Stored): Promise<void> {
    await storeRows(this.db, [row]);
    this.hold(row);
  }

  private hold(row: Stored): void {
    this.forget(row.name);
    (row.set_aside ? this.aside : this.rows).set(row.name, row);
    if (!row.set_aside && !row.digest) this.waiting.set(row.name, row);
  }

  private forget(layer: string): void {
    for (const map of [this.rows, this.waiting, this.aside]) map.delete(layer);
  }
}

export const belowOf = ({ below }: Stored): Below | null => (below ? JSON.parse(below) : null);
export const layersIn = (below: Below | null) =>
  below ? [...(below.image ? [below.image] : []), ...below.layers] : [];
