import { join } from "node:path";
import Database from "libsql";
import { describe, expect, test } from "vitest";
import { addUser, clientWith } from "./support/accounts.js";
import { oauthSteps } from "./support/connector.js";
import { startDashboard } from "./support/dashboard.js";
import { sh } from "./support/server.js";

// A normal user seldom has a cgroup, so some limits are not enforced.
const dashboard = startDashboard({ as: "user" });
const { review, expectErrors } = dashboard;

const hostile = "<img src=x>";
const dayMs = 86_400_000;
const button = (name, within = dashboard.page) => within.getByRole("button", { name, exact: true });
const dialog = () => dashboard.page.getByRole("dialog");
const field = (label) => dialog().getByLabel(label, { exact: true });
const rows = (table) => dashboard.page.getByRole("table", { name: table, exact: true }).locator("tbody tr");
const row = (table, hasText) => rows(table).filter({ hasText });
const tabs = (page = dashboard.page) => page.getByRole("navigation", { name: "Settings" }).getByRole("link");
const go = (title) => tabs().getByText(title, { exact: true }).click();
async function submit(verb) {
  await dialog().locator("footer").getByRole("button", { name: verb, exact: true }).click();
  await dialog().waitFor({ state: "detached" });
}
async function confirm(verb, name) {
  await button(`${verb}: ${name}`).click();
  await submit(verb);
}
async function takeToken(what) {
  await button(`Copy ${what}`).click();
  await submit("Done");
  const token = await dashboard.page.evaluate(() => navigator.clipboard.readText());
  expect(await dashboard.page.content()).not.toContain(token);
  return clientWith(dashboard.server, token);
}

describe("an account's own settings", () => {
  test("a key is made with a role, workspaces and an expiry, shown once, and revoked", async () => {
    const { page, server } = dashboard;
    await Promise.all(["app", "other"].map((name) => server.client.create({ name })));
    await page.goto("/settings");
    await page.getByText("No keys yet").waitFor();
    expect(page.url()).toMatch(/\/settings\/keys$/);
    await button("New key").click();
    await field("Label").fill(hostile);
    await field("Role").selectOption("viewer");
    await field("Expires").selectOption("In 7 days");
    await dialog().getByLabel("Only some workspaces").check();
    await button("Create").click();
    expect(await dialog().getByRole("alert").textContent()).toContain("Choose a workspace");
    await field("app").check();
    await review("key-new");
    await button("Create").click();
    const holder = await takeToken("the key");
    expect((await holder.list()).map(({ name }) => name)).toEqual(["app"]);
    const [key] = await server.client.keys.list();
    expect(key).toMatchObject({ role: "viewer", label: hostile });
    expect(Math.round((key.expires_at_ms - key.created_at_ms) / dayMs)).toBe(7);
    await review("keys");
    await confirm("Revoke", hostile);
    await expect(holder.list()).rejects.toMatchObject({ status: 401 });
  });

  test("a long list draws its first hundred, and a search finds the rest", async () => {
    const { page, server } = dashboard;
    for (let n = 0; n <= 100; n++) await server.client.keys.create({ role: "viewer", label: `bot-${n}.` });
    await page.getByText("100 of 101").waitFor();
    await page.getByRole("searchbox").fill("bot-0.");
    expect(await rows("API keys").allTextContents()).toEqual([expect.stringContaining("bot-0.")]);
  });

  test("a device is paired by a code, and it and a connector are revoked", async () => {
    const { server } = dashboard;
    const steps = await oauthSteps(server);
    const { client_id } = await steps.register({ client_name: hostile });
    await steps.trade(client_id, (await steps.consent(client_id)).code);
    await go("Devices");
    await button("Pair a device").click();
    const code = await dialog().locator("pre").textContent();
    await review("pair");
    const answer = await fetch(`${server.url}/pair`, { method: "POST", headers: { "x-pairing-code": code } });
    const device = clientWith(server, (await answer.json()).token);
    const [{ label, device_id }] = await device.devices();
    await dialog().getByText("Paired").waitFor();
    await submit("Close");
    await row("Remote connectors", hostile).waitFor();
    await review("devices");
    await confirm("Revoke", label || device_id);
    await expect(device.list()).rejects.toMatchObject({ status: 401 });
    await confirm("Revoke", (await server.client.connectors.list())[0].name);
    expect(await server.client.connectors.list()).toEqual([]);
  });

  test("secrets are added, rotated and removed, and no value is shown", async () => {
    const { page, server } = dashboard;
    expectErrors(/status of 400/);
    await go("Secrets");
    await button("Add a secret").click();
    await field("Preset").selectOption("github");
    await field("Value").fill("hush-github");
    await submit("Add");

    await button("Add a secret").click();
    await field("Name").fill("SHOP_KEY");
    await field("Value").fill("hush\nshop");
    await field("Hosts").fill("api.shop.test, *.shop.test:8443");
    await dialog().getByText("Methods, paths").click();
    await field("Only these methods").fill("get");
    await button("Add").click();
    expect(await dialog().getByRole("alert").textContent()).toContain("make it a written secret");
    await review("secret-add");
    await field("Value").fill("hush-shop\n");
    await submit("Add");

    await button("Add a secret").click();
    await field("Name").fill("DEPLOY_KEY");
    await field("Value").fill("hush-old");
    await button("Written").click();
    await field("File").fill("~/key");
    await submit("Add");
    await button("Rotate: DEPLOY_KEY").click();
    await field("New value").fill(" hush\nkey\n");
    await submit("Rotate");
    expect(await server.client.secrets.list()).toMatchObject([
      { name: "DEPLOY_KEY", kind: "written", file: "~/key" },
      { name: "GITHUB_TOKEN", kind: "brokered", preset: "github" },
      { name: "SHOP_KEY", hosts: ["api.shop.test", "*.shop.test:8443"], methods: ["GET"] },
    ]);
    await server.client.secrets.grant("DEPLOY_KEY", "app");
    await sh(server.client.workspace("app"), "printf ' hush\\nkey\\n' | cmp - ~/key");

    await row("Secrets", "DEPLOY_KEY").getByText("Written").waitFor();
    expect(await page.content()).not.toContain("hush");
    await review("secrets");
    await confirm("Remove", "SHOP_KEY");
    expect(await server.client.secrets.list()).toHaveLength(2);
  });

  test("usage is drawn by day and to scale, beside the balance and the limits", async () => {
    const { page, server } = dashboard;
    const midnight = Math.floor(Date.now() / dayMs) * dayMs;
    await server.client.workspace("app").pause();
    // Days cannot be waited for, so the meter gets copies of its record, on earlier ones.
    const db = new Database(join(server.home, "coppice.db"));
    db.exec("pragma busy_timeout = 10000");
    const [lease] = db.prepare("select * from leases").all();
    for (const [daysAgo, minutes] of Object.entries({ 2: 100, 3: 400, 20: 250 })) {
      const started_at_ms = midnight - daysAgo * dayMs;
      const ended_at_ms = started_at_ms + minutes * 60_000;
      const copy = { ...lease, fencing_token: -daysAgo, started_at_ms, ended_at_ms };
      const names = Object.keys(copy);
      db.prepare(`insert into leases (${names}) values (${names.map((name) => `:${name}`)})`).run(copy);
    }
    db.close();
    await server.client.plans.grant("owner", 6000, hostile);
    await server.client.plans.setLimits("owner", { max_workspaces: 8 });

    await go("Usage");
    await page.getByRole("img", { name: /each of 30 days. The most was 400/ }).waitFor();
    await page.getByRole("definition").getByText("6,000").waitFor();
    await row("Grants", hostile).waitFor();
    expect(await rows("Limits").first().getByRole("cell").allTextContents()).toEqual([
      ...["Workspaces", "", "2", "8", "account"],
    ]);
    const { not_enforced } = await server.client.plans.get();
    expect(await row("Limits", "Not enforced").count()).toBe(not_enforced.length);
    await review("usage");

    await button("7 days").click();
    await page.reload();
    const bars = page.getByRole("img", { name: /each of 7 days/ }).locator(".bar");
    const [tall, short] = [await bars.nth(3).boundingBox(), await bars.nth(4).boundingBox()];
    expect(tall.height / short.height).toBeCloseTo(4, 1);
    await bars.nth(4).hover();
    await page.getByText(": 100 credits").waitFor();
    await page.getByText("As a table").click();
    await row("Credits by day", `${new Date(midnight - 3 * dayMs).toISOString().slice(0, 10)}400`).waitFor();
  });
});

describe("an administrator", () => {
  test("adds an account, disables, enables and rotates it, and gives and takes the rank", async () => {
    const { page } = dashboard;
    await go("Accounts");
    await button("Add an account").click();
    await page.keyboard.type("team\n");
    await button("Copy the credential").waitFor();
    await review("credential");
    const first = await takeToken("the credential");
    await confirm("Make administrator", "team");
    expect((await first.info()).actions).toContain("user.manage");
    await confirm("Take rank", "team");
    expect((await first.info()).actions).not.toContain("user.manage");
    await confirm("Disable", "team");
    await expect(first.info()).rejects.toThrow(/disabled/);
    await review("accounts");
    await button("Enable: team").click();
    await button("Disable: team").waitFor();
    await button("Rotate: team").click();
    await button("Rotate", dialog()).click();
    expect((await (await takeToken("the credential")).info()).user_name).toBe("team");
    await expect(first.info()).rejects.toMatchObject({ status: 401 });
    expect(await row("Accounts", "You").getByRole("button").count()).toBe(0);
  });

  test("changes only the limits that were edited, and grants, takes back and uncaps credits", async () => {
    const { page, server } = dashboard;
    const planNow = () => server.client.plans.get("team");
    await server.client.plans.setLimits("team", { disk_bytes: 1_234_567_890, max_workspaces: 3 });
    await page.getByRole("link", { name: "team" }).click();
    await button("Change limits").click();
    await field("Workspaces").fill("");
    await field("Running at once").fill("unlimited");
    await field("Memory of each workspace").fill("1M");
    await button("Save").click();
    expect(await dialog().getByRole("alert").textContent()).toMatch(/^Memory.*at least 32 MiB/);
    await review("limits-edit");
    await field("Memory of each workspace").fill("2G");
    await submit("Save");
    expect(await planNow()).toMatchObject({
      limits: { max_workspaces: null, disk_bytes: 1_234_567_890, memory_bytes: 2 ** 31 },
      own: ["max_concurrent", "disk_bytes", "memory_bytes"],
    });

    for (const [verb, amount, left, balance] of [
      ["Grant", "600.5", "600.5", { balance_credits: 600.5 }],
      ["Take back", "100", "500.5", { balance_credits: 500.5 }],
      ["Lift the cap", "", "No cap", { unlimited: true }],
    ]) {
      await button("Grant credits").click();
      if (verb !== "Grant") await button(verb).click();
      if (amount) await field("Credits").fill(amount);
      await submit(verb);
      await page.getByRole("definition").getByText(left).waitFor();
      expect((await planNow()).balance).toMatchObject(balance);
    }
    await review("limits");
  });

  test("sees the one node, and what workspaces cannot do there", async () => {
    const { node, limitations } = await dashboard.server.client.info();
    await go("Nodes");
    await row("Nodes", node).getByText("ready").waitFor();
    const card = dashboard.page.getByRole("region", { name: "Limitations" });
    expect(await card.locator("> p").allTextContents()).toEqual(limitations.map((line) => line.replaceAll("`", "")));
    await review("nodes");
  });

  test("filters and pages the audit log, by its URL", async () => {
    const { page, server } = dashboard;
    await go("Audit log");
    await row("Entries", "users.rotate").waitFor();
    await review("audit");
    await page.getByLabel("Action starts with").fill("keys.create");
    await row("Entries", "users.rotate").waitFor({ state: "detached" });
    const { entries } = await server.client.audit({ action: "keys.create", limit: 200 });
    for (const first of [entries[50], entries[100]]) {
      await button("Older").click();
      await row("Entries", first.detail.key_id).waitFor();
    }
    await page.reload();
    await row("Entries", hostile).waitFor();
    expect(await rows("Entries").count()).toBe(entries.length - 100);
    await page.getByLabel("Account", { exact: true }).selectOption("team");
    await page.getByText("No entry matches").waitFor();
    expect(new URL(page.url()).search).toBe("?action=keys.create&user=team");
  });

  test("stops everything, which others see on every page but cannot lift", async () => {
    const { server } = dashboard;
    const app = server.client.workspace("app");
    await sh(app, "true");
    await go("Emergency stop");
    await button("Stop every workspace").click();
    await field("Reason").fill(hostile);
    await submit("Stop everything");
    await expect(app.run(["true"])).rejects.toMatchObject({ body: { error: "emergency_stop" } });
    await button("Lift the stop").waitFor();
    await review("stop");

    const other = await dashboard.newPage((await addUser(server, "ordinary")).client);
    const banner = other.getByRole("status").filter({ hasText: `Emergency stop (${hostile})` });
    await banner.getByText("An administrator can lift it").waitFor();
    await other.goto("/settings/stop");
    await other.getByText("This section is for administrators").waitFor();
    expect(await tabs(other).allTextContents()).toEqual(["API keys", "Devices", "Secrets", "Usage"]);
    await banner.waitFor();

    await button("Lift the stop").click();
    await submit("Lift");
    expect((await server.client.plans.estop()).engaged).toBe(false);
    await banner.waitFor({ state: "detached" });
    await other.context().close();
  });
});
