import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { addUser, clientWith } from "./support/accounts.js";
import { sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

const at = (...path) => join(server.home, ...path);
const databaseFiles = ["coppice.db", "coppice.db-wal", "coppice.db-shm"];

/** Returns the function that puts the copy back, in a home whose server has ended. */
function copyDatabase() {
  const dir = mkdtempSync(join(server.dir, "copy-"));
  for (const name of databaseFiles.slice(0, 2)) if (existsSync(at(name))) copyFileSync(at(name), join(dir, name));
  return () => {
    for (const name of databaseFiles) rmSync(at(name), { force: true });
    for (const name of readdirSync(dir)) copyFileSync(join(dir, name), at(name));
  };
}

test("what a crash has left is still deleted", async () => {
  const app = await server.client.create({ name: "app" });
  await sh(app, "echo old >file");
  await app.pause();
  await server.kill();
  const leftovers = [at("disk/layers/0123456789abcd"), at("disk/drafts/0123456789dcba")];
  for (const dir of leftovers) mkdirSync(join(dir, "root"), { recursive: true });
  await server.start();
  expect([leftovers.filter(existsSync), await server.client.fsck()]).toEqual([
    [],
    { ok: true, findings: [], set_aside: [] },
  ]);
});

test("layers, drafts and logs that are newer than the database are set aside, and can be had back in two ways", async () => {
  const { client } = server;
  const app = client.workspace("app");
  const { key } = await client.keys.create({ role: "viewer" });
  const putOlderBack = copyDatabase();
  const { exec_id } = await app.run(["sh", "-c", "echo new | tee file"]);
  await app.pause();
  await sh(await client.create({ name: "late" }), "echo unsealed >file; sleep 300 >/dev/null 2>&1 &");
  const [draft] = readdirSync(at("disk/drafts"));
  await server.kill();
  const putNewerBack = copyDatabase();

  putOlderBack();
  await server.start();
  // Nothing was revoked since the copy, so nobody is shut out.
  expect(await clientWith(server, key).list()).toHaveLength(1);
  expect(server.log).toMatch(/database was older.*coppice fsck --recover/);
  expect(readFileSync(at("disk/lost+found", `${exec_id}.log`), "utf8")).toBe("new\n");
  const { code, stdout } = await server.cli(["fsck"]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(new RegExp(`put the newer database back.*${draft}`, "s"))]);
  expect((await server.cli(["fsck", "--repair", "--recover", draft])).code).toBe(0);
  expect(await sh(client.workspace(`recovered-${draft}`), "cat file")).toBe("unsealed");
  await expect(client.fsck({ recover: "../layers" })).rejects.toThrow("is set aside");

  // From here on the older database is the home's own, and a delete frees its room.
  const { set_aside } = await client.fsck();
  const layers = readdirSync(at("disk/layers"));
  const doomed = await client.create();
  await sh(doomed, "touch file");
  await doomed.pause();
  await doomed.delete();
  expect([readdirSync(at("disk/layers")), await client.fsck()]).toEqual([
    layers,
    { ok: true, findings: [], set_aside },
  ]);
  expect(await sh(app, "cat file")).toBe("old");

  await server.kill();
  putNewerBack();
  await server.start();
  expect((await client.fsck({ repair: true })).ok).toBe(true);
  expect([await sh(app, "cat file"), await sh(client.workspace("late"), "cat file")]).toEqual(["new", "unsealed"]);
});

test("an older database lets in nobody who was shut out since it was copied", async () => {
  const { client } = server;
  const { key, key_id } = await client.keys.create({ role: "owner" });
  const leaver = await addUser(server, "leaver");
  const app = await client.create();
  await app.expose(8000, { access: "public" });
  const putOlderBack = copyDatabase();
  await client.keys.revoke(key_id);
  await client.users.change("leaver", { disabled: true });
  await app.revoke(8000);
  await server.kill();
  putOlderBack();
  await server.start();

  await expect(clientWith(server, key).list()).rejects.toThrow("api_key_revoked");
  await expect(leaver.client.list()).rejects.toThrow("operator_token_revoked");
  expect(await app.ports()).toEqual([]);
  expect((await server.cli(["fsck"])).stdout).toContain("new credential is in owner.token");
});
