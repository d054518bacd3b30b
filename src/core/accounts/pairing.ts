import { randomInt } from "node:crypto";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import type { Device, PairingCode } from "../../contract/gateway.js";
import { sourceOf } from "../sign-in/throttle.js";
import type { CredentialRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Credentials } from "./credentials.js";
import { Lockout } from "./lockout.js";
import type { Principal } from "./principal.js";
import type { Signer } from "./signer.js";

/** Each code that is open makes a guess likelier to hit. */
const openCodesKept = 16;
/** So that neither a restart nor another replica's taking the lead gives a guesser new tries. */
const wrongSetting = "wrong_pairing_codes";

export interface PairingTimes {
  codeMs: number;
  lockoutMs: number;
}

/** Trades a six-digit code for a device's token, which acts as the credential that asked for the code. */
export class Pairing {
  private lockout: Lockout | undefined;

  constructor(
    private readonly store: Store,
    private readonly credentials: Credentials,
    private readonly signer: Signer,
    private readonly times: PairingTimes,
  ) {}

  async newCode({ anchorId: credential_id }: Principal): Promise<PairingCode> {
    const { db } = this.store;
    const now = Date.now();
    const newest = db
      .selectFrom("pairing_codes")
      .select("hash")
      .where("credential_id", "=", credential_id)
      .orderBy("expires_at_ms", "desc")
      .limit(openCodesKept - 1);
    await db
      .deleteFrom("pairing_codes")
      .where((row) =>
        row.or([
          row("expires_at_ms", "<", now),
          row("credential_id", "=", credential_id).and("hash", "not in", newest),
        ]),
      )
      .execute();
    const expires_at_ms = now + this.times.codeMs;
    for (;;) {
      const code = String(randomInt(1_000_000)).padStart(6, "0");
      const added = await db
        .insertInto("pairing_codes")
        .values({ hash: this.hashOf(code), credential_id, expires_at_ms })
        .onConflict((conflict) => conflict.doNothing())
        .returning("hash")
        .executeTakeFirst();
      if (added) return { code, expires_at_ms };
    }
  }

  /** Resolves to the device's token. `address` tells guessers apart. */
  async pair(code: string, address: string, label: string): Promise<string> {
    const lockout = this.lockout ?? (await this.storedLockout());
    const forgive = lockout.attempt(sourceOf(address));
    const row = await this.store.db
      .deleteFrom("pairing_codes")
      .where("hash", "=", this.hashOf(code.replace(/[\s-]/g, "")))
      .where("expires_at_ms", ">", Date.now())
      .returning("credential_id")
      .executeTakeFirst();
    if (!row) {
      const value = JSON.stringify(lockout.attempts);
      await this.store.db
        .insertInto("server_settings")
        .values({ name: wrongSetting, value })
        .onConflict((conflict) => conflict.column("name").doUpdateSet({ value }))
        .execute();
      throw refusal("invalid_pairing_code");
    }
    forgive();
    const token = await this.credentials.addDevice(row.credential_id, textStart(label, 200));
    await this.store.durable();
    return token;
  }

  async devices(accountId: string): Promise<Device[]> {
    return (await this.paired(accountId).orderBy("id").execute()).map(deviceOf);
  }

  /** Whatever was opened or paired through the device ends with it. */
  async revoke(accountId: string, id: string): Promise<Device> {
    const row = await this.paired(accountId).where("id", "=", id).executeTakeFirst();
    if (!row)
      throw refusal("device_not_found", {
        detail: `No paired device has the id ${JSON.stringify(textStart(id, 80))}.`,
      });
    await this.credentials.revoke(accountId, id);
    await this.store.durable();
    return deviceOf(row);
  }

  private async storedLockout(): Promise<Lockout> {
    const settings = this.store.db.selectFrom("server_settings").select("value");
    const row = await settings.where("name", "=", wrongSetting).executeTakeFirst();
    this.lockout ??= new Lockout(this.times.lockoutMs, row && JSON.parse(row.value));
    return this.lockout;
  }

  private paired(account_id: string) {
    return this.store.db
      .selectFrom("credentials")
      .selectAll()
      .where((row) => row.and({ account_id, kind: "device", revoked_at_ms: null }));
  }

  /** Keyed, since a plain hash of six digits hides nothing. */
  private hashOf(code: string): string {
    return this.signer.digest(`pairing ${code}`);
  }
}

function deviceOf({ id, label, created_at_ms, used_at_ms }: CredentialRow): Device {
  return { device_id: id, label: label ?? "", created_at_ms, used_at_ms };
}
