import { join } from "node:path";
import Database from "libsql";
import { expect, test } from "vitest";
import { sh, startServer } from "./support/server.js";

/** Gives the database the schema of the release before images. */
const beforeImages = `
  drop table stored; drop table stranded; drop index workspaces_by_head; drop index workspaces_by_origin;
  drop table blobs; drop table images; drop table templates; alter table jobs drop column hook;
  alter table workspaces drop column image_layer; alter table workspaces drop column profile;
  delete from kysely_migration where name >= '0010'`;

test("a home from before images opens whole, with its running workspace, and takes templates", async () => {
  const server = await startServer();
  try {
    const app = await server.client.create({ name: "app" });
    await sh(app, "echo sealed >file");
    const fork = await app.fork();
    await sh(app, "echo running >>file; sleep 1000 >/dev/null 2>&1 &");
    await server.kill("SIGTERM");
    const database = new Database(join(server.home, "coppice.db"));
    database.exec(beforeImages);
    database.close();

    await server.start();
    expect(await app.status()).toMatchObject({
      state: "running",
      image: { name: "host" },
      user: "root",
      devcontainer: null,
    });
    expect(await app.jobs()).toHaveLength(2);
    expect(await sh(fork, "cat file")).toBe("sealed");
    await server.client.templates.save("kept", "app");
    expect(await sh(await server.client.create({ template: "kept" }), "cat file")).toBe("sealed\nrunning");
  } finally {
    await server.close();
  }
});
