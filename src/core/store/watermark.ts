import type { Disks } from "../../sandbox/machine.js";
import type { Db } from "./schema.js";
import { readSetting, writeSetting } from "./server-settings.js";
import type { Store } from "./store.js";

const name = "watermark";

/** The time, in milliseconds, up to which the rows are known to reach. */
export const watermarkOf = async (db: Db) => (await readSetting<number>(db, name)) ?? 0;
export const setWatermark = (db: Db, mark: number) => writeSetting(db, name, mark);

/**
 * Tells an older database, put back beside newer files, from a crash. Both leave layers that no row names.
 *
 * Whenever commits are made durable, a number rises in the database, and then beside the layers. So after a crash the
 * database's is never the lower. A copy of the database that lacks any acknowledged layer or draft has a lower one.
 */
export class Watermark {
  /** The same store, whose `durable` raises the mark. */
  readonly store: Store;
  /** For those who change credentials, accounts and links. Its `durable` also notes that mark as the access mark. */
  readonly accessStore: Store;
  /** That of the files. Undefined until it has been read, which in a fleet needs the storage. */
  private ofFiles: number | undefined;
  private last = 0;

  constructor(
    private readonly plain: Store,
    private readonly disks: Pick<Disks, "readWatermark" | "writeWatermark">,
  ) {
    this.store = { ...plain, durable: () => this.raise() };
    this.accessStore = { ...plain, durable: () => this.raiseForAccess() };
  }

  async isDatabaseOlder(): Promise<boolean> {
    if (this.ofFiles === undefined) await this.load();
    // In this order, since the database's rises first.
    const ofFiles = this.ofFiles as number;
    return (await watermarkOf(this.plain.db)) < ofFiles;
  }

  /** Whether an older database may let in someone who was shut out after it was copied. */
  async lacksAccessChanges(): Promise<boolean> {
    return (await watermarkOf(this.plain.db)) < (await this.disks.readWatermark("access"));
  }

  /** Makes the database the current one. Call it once all that it does not know of is safe. */
  async accept(): Promise<void> {
    await setWatermark(this.plain.db, this.next());
    await this.raise();
  }

  private async load(): Promise<void> {
    const mark = await this.disks.readWatermark("work");
    const first = this.plain.db.insertInto("server_settings").values({ name, value: "0" });
    await first.onConflict((conflict) => conflict.doNothing()).execute();
    this.last = Math.max(this.last, await watermarkOf(this.plain.db));
    this.ofFiles ??= mark;
  }

  /** An older database's mark stays as it is. Marks are 0 or have 13 digits, and so compare as texts. */
  private async raise(): Promise<void> {
    if (this.ofFiles === undefined) return this.plain.durable();
    const mark = this.next();
    const raised = await this.plain.db
      .updateTable("server_settings")
      .set({ value: String(mark) })
      .where("name", "=", name)
      .where("value", ">=", String(this.ofFiles))
      .where("value", "<", String(mark))
      .returning("name")
      .executeTakeFirst()
      // A full disk must not fail a pause or a delete that is committed already.
      .catch(() => undefined);
    await this.plain.durable();
    if (!raised || mark < this.ofFiles) return;
    this.ofFiles = mark;
    await this.disks.writeWatermark("work", mark).catch(() => {});
  }

  private async raiseForAccess(): Promise<void> {
    await this.raise();
    if (this.ofFiles === undefined || (await this.isDatabaseOlder())) return;
    await this.disks.writeWatermark("access", await watermarkOf(this.plain.db)).catch(() => {});
  }

  /** It rises even if the clock is set back. */
  private next(): number {
    this.last = Math.max(Date.now(), this.last + 1, (this.ofFiles ?? 0) + 1);
    return this.last;
  }
}
