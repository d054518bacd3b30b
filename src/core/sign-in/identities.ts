import { refusal } from "../../contract/errors.js";
import { UserRequest } from "../../contract/users.js";
import type { Credentials } from "../accounts/credentials.js";
import type { Principal } from "../accounts/principal.js";
import { hashOf } from "../accounts/tokens.js";
import { accountNamed, type Users } from "../accounts/users.js";
import type { Db } from "../store/schema.js";
import { type Claims, isAdmitted, verifiedEmail } from "./admission.js";

export interface Admission {
  allow: string[];
  createAccounts: boolean;
}

const turnedAway = (detail: string) => refusal("sign_in_refused", { detail });

/** Turns the people whom an OpenID provider vouches for into accounts. */
export class Identities {
  constructor(
    private readonly db: Db,
    private readonly credentials: Credentials,
    private readonly users: Users,
  ) {}

  /** The account's current credential, for a browser's session to descend from. */
  async admit(claims: Claims, { allow, createAccounts }: Admission): Promise<Principal> {
    if (!isAdmitted(allow, claims)) {
      const email = verifiedEmail(claims);
      throw turnedAway(
        email
          ? `${email} is not among those who may sign in.`
          : "The provider gave no verified e-mail address for you.",
      );
    }
    const account_id = (await this.known(claims)) ?? (await this.enrol(claims, createAccounts));
    const { id } = await this.db
      .selectFrom("credentials")
      .select("id")
      .where((row) => row.and({ account_id, kind: "credential", revoked_at_ms: null }))
      .executeTakeFirstOrThrow();
    return this.credentials.byId(id, "credential");
  }

  private async known({ iss: issuer, sub: subject }: Claims): Promise<string | undefined> {
    const found = this.db
      .selectFrom("identities")
      .select("account_id")
      .where((row) => row.and({ issuer, subject }));
    return (await found.executeTakeFirst())?.account_id;
  }

  private async enrol(claims: Claims, createAccounts: boolean): Promise<string> {
    const bind = (db: Db, account_id: string) =>
      db
        .insertInto("identities")
        .values({ issuer: claims.iss, subject: claims.sub, account_id, created_at_ms: Date.now() })
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    const { data: email } = UserRequest.shape.name.safeParse(verifiedEmail(claims));
    const waiting = email && (await accountNamed(this.db, email));
    if (waiting) {
      await bind(this.db, waiting.id);
      if ((await this.known(claims)) === waiting.id) return waiting.id;
      // Addresses are given to new people. Subjects are not.
      throw turnedAway(`The account ${waiting.name} belongs to someone else at this provider.`);
    }
    if (!createAccounts) throw turnedAway(`There is no account for ${email ?? "you"}, and signing in makes none.`);
    const made = await this.users.add(email ?? madeUpName(claims), false, async (db, { id }) => {
      await bind(db, id);
    });
    return made.user_id;
  }
}

/** With no `@`, so that an unverified claim cannot take the name that a verified address will ask for. */
function madeUpName({ iss, sub, preferred_username, email }: Claims): string {
  const [word = "user"] = /^[a-z0-9][\w.-]{0,39}/i.exec(String(preferred_username ?? email ?? "")) ?? [];
  return `${word}-${hashOf(`${iss} ${sub}`).slice(0, 8)}`;
}
