import { randomBytes } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { limits } from "../../contract/limits.js";
import type { Reference } from "../../contract/secrets.js";
import { decrypt, encrypt } from "../cipher.js";
import { Locks } from "../locks.js";
import type { SecretRow } from "../store/schema.js";
import type { Store } from "../store/store.js";

/** Where the keys are kept, the newest first. There are two only while a rotation is under way. */
export interface KeyRing {
  read(): Buffer[];
  write(keys: Buffer[]): void | Promise<void>;
}

/** Secrets' values: encrypted, each bound to its row, or read from where a reference points. */
export class Vault {
  private keys: Buffer[];
  private readonly rotations = new Locks();

  constructor(
    private readonly store: Store,
    private readonly ring: KeyRing,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    this.keys = ring.read();
  }

  /** Call it in the transaction that stores the result, so that no rotation comes between. */
  seal(id: string, value: string): string {
    return encrypt(this.keys[0] as Buffer, id, value);
  }

  /** A stored value is opened once; a reference is read at each call. @throws with no part of a value or a path. */
  reader({ id, name, sealed, reference }: SecretRow): () => string {
    const value = sealed === null ? undefined : this.open(id, sealed);
    return () => {
      const found = reference === null ? value : this.follow(JSON.parse(reference));
      if (found !== undefined) return found;
      const why =
        reference === null
          ? "was sealed with a key that the server no longer has"
          : "is missing from the server's variable or file";
      throw new Error(`the secret ${name} ${why}; its owner can mend that with: coppice secret rotate ${name}`);
    };
  }

  follow(reference: Reference): string | undefined {
    if ("variable" in reference) return this.env[reference.variable] || undefined;
    try {
      const stat = statSync(reference.file);
      if (!stat.isFile() || stat.size > limits.secretBytes) return undefined;
      return new TextDecoder().decode(readFileSync(reference.file)) || undefined;
    } catch {
      return undefined;
    }
  }

  /** Seals every value under a new key. Both keys are stored until the rows are, so a crash loses nothing. */
  rotateKey(): Promise<{ resealed: number; unreadable: number }> {
    return this.rotations.run("", () => this.rotateTo(randomBytes(32)));
  }

  private async rotateTo(key: Buffer) {
    const counts = { resealed: 0, unreadable: 0 };
    await this.use([key, ...this.keys]);
    await this.store.db.transaction().execute(async (db) => {
      for (const { id, sealed } of await db
        .selectFrom("secrets")
        .select(["id", "sealed"])
        .where("sealed", "is not", null)
        .execute()) {
        const value = this.open(id, sealed ?? "");
        counts[value === undefined ? "unreadable" : "resealed"]++;
        if (value !== undefined)
          await db
            .updateTable("secrets")
            .set({ sealed: this.seal(id, value) })
            .where("id", "=", id)
            .execute();
      }
    });
    await this.store.durable();
    await this.use([key]);
    return counts;
  }

  /** Nothing is sealed under a key before that key is stored. */
  private async use(keys: Buffer[]): Promise<void> {
    await this.ring.write(keys);
    this.keys = keys;
  }

  private open(id: string, sealed: string): string | undefined {
    for (const key of this.keys) {
      const value = decrypt(key, id, sealed);
      if (value !== undefined) return value;
    }
    return undefined;
  }
}
