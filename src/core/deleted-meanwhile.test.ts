import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Bus } from "./bus.js";
import { insertJob } from "./jobs/rows.js";
import { Links } from "./links/links.js";
import { Policies } from "./network/policies.js";
import { Secrets } from "./secrets/secrets.js";
import { Vault } from "./secrets/vault.js";
import { Services } from "./services/services.js";
import { migrate } from "./store/migrate.js";
import { openSqlite } from "./store/sqlite.js";

const dir = mkdtempSync(join(tmpdir(), "coppice-rows-"));
const nothing = async () => {};
/** As a request found it, a moment before the delete. */
const found = { id: "ws", account_id: "usr", name: "app", archived_at_ms: null, deleted_at_ms: null };
let store;
let secrets;
beforeAll(async () => {
  store = await openSqlite(join(dir, "coppice.db"));
  await migrate(store);
  const { db } = store;
  await db.insertInto("accounts").values({ id: "usr", name: "owner", administrator: 1, created_at_ms: 1 }).execute();
  const rest = { fencing_token: 0, log_seq: 0, image: "host", image_fingerprint: "", created_at_ms: 1 };
  const deleted = { ...found, ...rest, archived_at_ms: 2, deleted_at_ms: 2 };
  await db.insertInto("workspaces").values(deleted).execute();
  secrets = new Secrets(store, new Vault(store, { read: () => [randomBytes(32)] }, {}), nothing);
  await secrets.add({ accountId: "usr" }, { name: "KEY", value: "a value", written: true });
});
afterAll(async () => {
  await store.close();
  rmSync(dir, { recursive: true });
});

test.each([
  ["a job", () => insertJob(store.db, found.id, ["true"], 0, {})],
  ["a service", () => new Services(store, {}, {}, { requireStart: nothing }).set(found, { name: "a", argv: ["true"] })],
  ["a link", () => new Links(store, { isReserved: () => false }, new Bus()).open(found, 3000, {})],
  ["a grant", () => secrets.setGranted(found, "KEY", true)],
  ["a network policy", () => new Policies(store, nothing).set(found, (present) => present)],
])("%s that loses a race with its workspace's delete is refused, and leaves no row", async (_, write) => {
  await expect(write()).rejects.toMatchObject({ code: "workspace_not_found" });
  for (const table of ["jobs", "services", "links", "grants", "events"])
    expect(await store.db.selectFrom(table).selectAll().execute(), table).toEqual([]);
});
