import { Migrator, sql } from "kysely";
import { statements as workspaces } from "./migrations/0001-workspaces.js";
import { statements as gateway } from "./migrations/0002-gateway.js";
import { statements as externalServers } from "./migrations/0003-external-servers.js";
import { statements as attempts } from "./migrations/0004-attempts.js";
import { statements as secrets } from "./migrations/0005-secrets.js";
import { statements as teams } from "./migrations/0006-teams.js";
import { statements as plans } from "./migrations/0007-plans.js";
import { statements as sharedLinks } from "./migrations/0008-shared-links.js";
import { statements as signIn } from "./migrations/0009-sign-in.js";
import { statements as images } from "./migrations/0010-images.js";
import { statements as blobs } from "./migrations/0011-blobs.js";
import { statements as fleet } from "./migrations/0012-fleet.js";
import { statements as encryptedBlobs } from "./migrations/0013-encrypted-blobs.js";
import { statements as trails } from "./migrations/0014-trails.js";
import { statements as codeSummaries } from "./migrations/0015-code-summaries.js";
import type { Store } from "./store.js";

/** A released migration is never edited: add the next number. */
const migrations: Record<string, string[]> = {
  "0001-workspaces": workspaces,
  "0002-gateway": gateway,
  "0003-external-servers": externalServers,
  "0004-attempts": attempts,
  "0005-secrets": secrets,
  "0006-teams": teams,
  "0007-plans": plans,
  "0008-shared-links": sharedLinks,
  "0009-sign-in": signIn,
  "0010-images": images,
  "0011-blobs": blobs,
  "0012-fleet": fleet,
  "0013-encrypted-blobs": encryptedBlobs,
  "0014-trails": trails,
  "0015-code-summaries": codeSummaries,
};

export const migrationNames = Object.keys(migrations);

/** A database may hold others, such as those of its monitoring. */
export const tableNames = Object.values(migrations)
  .flat()
  .flatMap((statement) => /^create table (\w+)/.exec(statement)?.[1] ?? []);

/** Brings the schema up to `last`, by default all the way. */
export async function migrate({ db, name, adapt }: Store, last = migrationNames.at(-1) as string): Promise<void> {
  const all = Object.entries(migrations).map(([key, statements]) => {
    const up = async (db: Store["db"]) => {
      for (const statement of statements) await sql.raw(adapt(statement)).execute(db);
    };
    return [key, { up }];
  });
  const { error } = await new Migrator({
    db,
    provider: { getMigrations: async () => Object.fromEntries(all) },
  }).migrateTo(last);
  if (error) throw new Error(`${name} cannot be opened: ${(error as Error).message}`, { cause: error });
}
