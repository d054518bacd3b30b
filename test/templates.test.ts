import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { addUser } from "./support/accounts.js";
import { eventually, sh, startServer } from "./support/server.js";

describe("a template", () => {
  const value = "a-value-that-must-stay-home";
  let server;
  let client;
  let other;
  beforeAll(async () => {
    server = await startServer();
    ({ client } = server);
    other = await addUser(server, "other");
    await client.secrets.add({ name: "KEY", value, kind: "written", file: "~/.key" });
    const app = await client.create({ name: "app", secrets: ["KEY"], network: { mode: "none" } });
    await sh(app, "echo prepared >file");
    await app.services.set({ name: "ticker", argv: ["sh", "-c", "echo started >>starts; exec sleep 1000"] });
    await eventually(async () => expect(await sh(app, "cat starts")).toBe("started"));
  });
  afterAll(() => server?.close());

  test("starts a workspace with the files, services and network policy that were saved, and no secret", async () => {
    expect(await server.cli(["template", "save", "stack", "app", "--description", "Ready"])).toMatchObject({
      code: 0,
      stdout: "stack\n",
    });
    await sh(client.workspace("app"), "echo later >file");
    const { stderr } = await server.cli(["create", "made", "--template", "stack"]);
    expect(stderr).toContain("brings none of them: KEY");
    const made = client.workspace("made");
    await eventually(async () => expect(await sh(made, "cat starts")).toBe("started\nstarted"));
    expect(await sh(made, 'cat file; [ ! -e ~/.key ]; echo "[$KEY]"')).toBe("prepared\n[]");
    expect((await made.network.status()).policy.mode).toBe("none");
    expect((await server.cli(["template", "list"])).stdout).toMatch(/^stack +private +host +ticker .* Ready$/m);
    await expect(client.templates.save("stack", "app")).rejects.toThrow(/^template_exists/);
    await expect(client.create({ template: "stack", image: "node" })).rejects.toThrow(/^invalid_request/);
  });

  test("is another account's to use only while it is shared, and never to change", async () => {
    await expect(other.client.create({ template: "stack" })).rejects.toThrow(/^template_not_found/);
    expect((await server.cli(["template", "share", "stack"])).code).toBe(0);
    const [{ name }] = await other.client.templates.list();
    expect(name).toMatch(/.\/stack$/);
    const theirs = await other.client.create({ name: "theirs", template: "stack" });
    expect(await sh(theirs, 'cat file; [ ! -e ~/.key ]; echo "[$KEY]"')).toBe("prepared\n[]");
    await expect(other.client.templates.remove(name)).rejects.toThrow(/^not_authorized/);
    // Only an administrator's goes by its bare name.
    await other.client.templates.save("lure", "theirs", { shared: true });
    await expect(client.create({ template: "lure" })).rejects.toThrow(/^template_not_found.*full name: \S+\/lure/);
    await other.client.templates.remove("lure");
    await client.templates.share("stack", false);
    expect(await other.client.templates.list()).toEqual([]);
  });

  test("is not shared while a secret's value is in its files or its services", async () => {
    const leaky = await client.workspace("app").fork("leaky");
    await sh(leaky, "cp -L ~/.key .env");
    await expect(client.templates.save("leaky", "leaky", { shared: true })).rejects.toThrow(
      /secret KEY is in the template's files/,
    );
    await sh(leaky, "rm .env");
    await client.templates.save("leaky", "leaky", { shared: true });
    await leaky.services.set({ name: "told", argv: ["sleep", "1000"], env: { PASTED: value } });
    await expect(client.templates.save("leaky", "leaky", { replace: true })).rejects.toThrow(
      /in the template's services/,
    );
    expect(await client.templates.save("leaky", "leaky", { replace: true, force: true })).toMatchObject({
      shared: true,
    });
    await client.templates.remove("leaky");
    await leaky.delete();
  });

  test("outlives its workspace, and its own removal frees its room only with the last workspace", async () => {
    for (const name of ["app", "made"]) await client.workspace(name).delete();
    expect((await client.diskUsage()).total_bytes).toBeGreaterThan(0);
    const last = await client.create({ template: "stack" });
    await client.templates.remove("stack");
    expect(await sh(last, "cat file")).toBe("prepared");
    expect((await client.fsck()).findings).toEqual([]);
    for (const each of [last, other.client.workspace("theirs")]) await each.delete();
    expect(readdirSync(join(server.home, "disk/layers"))).toEqual([]);
  });
});
