import { createHmac, randomBytes } from "node:crypto";
import { sql } from "kysely";
import { newCredential } from "../../core/accounts/tokens.js";
import { decrypt, encrypt } from "../../core/cipher.js";
import { fleetTable } from "../../core/store/postgres.js";
import type { Db } from "../../core/store/schema.js";
import type { CoreKeys } from "../serving.js";
import type { ReplicaSettings } from "./replica-settings.js";
import { Unfit } from "./session.js";

export type FleetKey = ReplicaSettings["fleetKey"];
export const keyNames = ["owner", "signing", "encryption", "secrets"] as const;
type Name = (typeof keyNames)[number];
/** Each as a single machine's file has it, and so a backup. */
export type KeyTexts = Record<Name, string>;

const each = (text: (name: Name) => string) =>
  Object.fromEntries(keyNames.map((name) => [name, text(name)])) as KeyTexts;

export const newSealedKeys = ({ bytes }: FleetKey) =>
  each((name) => encrypt(bytes, name, `${name === "owner" ? newCredential() : randomBytes(32).toString("hex")}\n`));

export const unseal = ({ bytes, file }: FleetKey, sealed: KeyTexts) =>
  each((name) => {
    const text = decrypt(bytes, name, sealed[name]);
    if (text !== undefined) return text;
    throw new Unfit(
      `${file} is not the key that this fleet's database was set up with. Put that one back. ` +
        "If it is lost, run `coppice restore` with an empty database.",
    );
  });

/** The lead's keys, which it keeps in the database so that the next lead has them. */
export class StoredKeys {
  constructor(
    private readonly db: Db,
    private readonly fleetKey: FleetKey,
    private texts: KeyTexts,
  ) {}

  readonly files = (): KeyTexts => this.texts;

  /** For the fleet's layers and logs. It is the same for every blob, so that an older database opens newer ones too. */
  get blobKey(): string {
    const [key = ""] = this.texts.encryption.trim().split(/\s+/);
    return createHmac("sha256", Buffer.from(key, "hex")).update("fleet blobs").digest("hex");
  }

  async write(name: Name, text: string, db = this.db): Promise<void> {
    const change = JSON.stringify({ [name]: encrypt(this.fleetKey.bytes, name, text) });
    await sql`update ${sql.table(fleetTable)} set keys = keys || ${change}::jsonb`.execute(db);
    this.texts = { ...this.texts, [name]: text };
  }

  forCore(onOwnerToken: (token: string) => void): CoreKeys {
    const ring = (name: Name) =>
      this.texts[name]
        .trim()
        .split(/\s+/)
        .map((line) => Buffer.from(line, "hex")) as [Buffer];
    return {
      signingKey: ring("signing")[0],
      encryptionKey: ring("encryption")[0],
      secretsKeys: {
        read: () => ring("secrets"),
        write: (keys) => this.write("secrets", keys.map((key) => `${key.toString("hex")}\n`).join("")),
      },
      ownerToken: {
        read: () => this.texts.owner.trim(),
        write: (token, db) => this.write("owner", `${token}\n`, db).then(() => onOwnerToken(token)),
      },
    };
  }
}
