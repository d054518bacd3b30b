import { randomBytes, scrypt } from "node:crypto";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { Backup } from "../../contract/backups.js";
import { blobFolder } from "../blobs/blobs.js";
import type { Bucket } from "../blobs/bucket.js";
import { decrypt, encrypt } from "../cipher.js";

const folder = "backups";
const format = 2;
const idPattern = /^\d{8}T\d{9}Z-\w+$/;
/** A blob that no backup names may be of one that another server is making. */
const orphanMs = 7 * 24 * 3600_000;

/** What only the password opens. All that is restored is reached from here by digests. */
export interface Contents {
  /** The last one that its rows had. */
  migration: string;
  rows: { digest: string; key: string };
  /** Each one's blob. */
  layers: Record<string, string>;
  logs: string[];
  /** The home's keys, by the names that the server gives them. */
  files: Record<string, string>;
  /** The key of each layer's and log's blob, by its digest. In format 1 those blobs are in the clear. */
  keys?: Record<string, string>;
}

/** `omissions` name workspaces, so since format 2 they are encrypted, and `incomplete` says that there are some. */
const Entry = Backup.extend({
  format: z.int(),
  incomplete: z.boolean().optional(),
  blobs: z.array(z.string()),
  salt: z.string(),
  sealed: z.string(),
});
type Entry = z.infer<typeof Entry>;

const isWhole = ({ incomplete, omissions }: Entry) => !incomplete && omissions.length === 0;

class Unreadable extends Error {}

const keyFrom = (password: string, salt: string) =>
  new Promise<Buffer>((resolve, reject) =>
    scrypt(password.normalize(), salt, 32, { N: 2 ** 16, maxmem: 2 ** 27 }, (error, key) =>
      error ? reject(error) : resolve(key),
    ),
  );

/** The backups in a bucket, of however many homes. Each is one object, written after the blobs that it names. */
export class Catalogue {
  constructor(
    private readonly bucket: Bucket,
    private readonly password: string,
  ) {}

  /** Oldest first. */
  async ids(): Promise<string[]> {
    const names = (await this.bucket.list(folder)).map(({ name }) => name);
    return names.filter((name) => idPattern.test(name)).sort();
  }

  /** Those that cannot be read are left out. */
  async list(): Promise<Backup[]> {
    const all: Backup[] = [];
    for (const id of await this.ids()) {
      const entry = await this.readable(id);
      if (!entry) continue;
      const omissions = entry.incomplete
        ? ((await this.decrypt(id, entry))?.omissions ?? ["It is incomplete, and was made with another password."])
        : entry.omissions;
      all.push({ ...Backup.parse(entry), omissions });
    }
    return all;
  }

  async add(homeId: string, facts: Omit<Backup, "id">, contents: Contents): Promise<Backup> {
    const id = `${new Date(facts.created_at_ms).toISOString().replace(/\W/g, "")}-${homeId}`;
    const salt = randomBytes(16).toString("hex");
    const { omissions } = facts;
    const sealed = encrypt(await keyFrom(this.password, salt), id, JSON.stringify({ ...contents, omissions }));
    const blobs = [...new Set([contents.rows.digest, ...contents.logs, ...Object.values(contents.layers)])];
    const entry: Entry = { format, id, ...facts, omissions: [], incomplete: omissions.length > 0, blobs, salt, sealed };
    await this.bucket.put(`${folder}/${id}`, Readable.from(Buffer.from(JSON.stringify(entry))));
    return { id, ...facts };
  }

  async open(id: string): Promise<{ backup: Backup; contents: Contents }> {
    const entry = await this.entry(id);
    const opened = await this.decrypt(id, entry);
    if (!opened) throw new Error(`COPPICE_BACKUP_PASSWORD is not the password that the backup ${id} was made with.`);
    const { omissions = entry.omissions, ...contents } = opened;
    return { backup: { ...Backup.parse(entry), omissions }, contents };
  }

  /** The newest of a home's backups that lacks nothing. */
  async newestWhole(homeId: string): Promise<string | undefined> {
    for (const id of (await this.ids()).filter((id) => id.endsWith(`-${homeId}`)).reverse()) {
      const entry = await this.readable(id);
      if (entry && isWhole(entry)) return id;
    }
    return undefined;
  }

  /**
   * Keeps the home's newest backups, its newest whole one, and all of other homes'. Then deletes the blobs that only
   * the rest had.
   */
  async prune(homeId: string, newest: Backup, kept: number): Promise<void> {
    const whole = newest.omissions.length > 0 ? await this.newestWhole(homeId) : newest.id;
    // By its id it may not be the last, if the clock was set back.
    const older = (await this.ids()).filter((id) => id.endsWith(`-${homeId}`) && id !== newest.id);
    const [needed, freed] = [new Set<string>(), new Set<string>()];
    for (const id of older.slice(0, Math.max(older.length - kept + 1, 0))) {
      if (id === whole) continue;
      for (const blob of (await this.entry(id).catch(() => undefined))?.blobs ?? []) freed.add(blob);
      await this.bucket.remove(`${folder}/${id}`);
    }
    const blobs = await this.bucket.list(blobFolder);
    // As late as can be. While one cannot be read, it may need any blob.
    for (const id of await this.ids()) for (const blob of (await this.entry(id)).blobs) needed.add(blob);
    for (const { name, modifiedMs } of blobs) {
      const isOrphan = /^[0-9a-f]{64}(\.\w+\.part)?$/.test(name) && modifiedMs < Date.now() - orphanMs;
      if (!needed.has(name) && (freed.has(name) || isOrphan)) await this.bucket.remove(`${blobFolder}/${name}`);
    }
  }

  private async decrypt(id: string, entry: Entry): Promise<(Contents & { omissions?: string[] }) | undefined> {
    const opened = decrypt(await keyFrom(this.password, entry.salt), id, entry.sealed);
    return opened === undefined ? undefined : JSON.parse(opened);
  }

  private readable(id: string): Promise<Entry | undefined> {
    return this.entry(id).catch((error) => (error instanceof Unreadable ? undefined : Promise.reject(error)));
  }

  private async entry(id: string): Promise<Entry> {
    const stored = await text(await this.bucket.get(`${folder}/${id}`));
    let value: { format?: number };
    try {
      value = JSON.parse(stored);
      if (!(Number(value.format) > format)) return Entry.parse(value);
    } catch {
      throw new Unreadable(`The object ${folder}/${id} is damaged. Delete it, or put a good copy back.`);
    }
    throw new Unreadable(
      `The backup ${id} has format ${value.format}, and this Coppice reads ${format}. Upgrade Coppice.`,
    );
  }
}
