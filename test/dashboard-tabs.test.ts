import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startDashboard } from "./support/dashboard.js";
import { eventually, sh } from "./support/server.js";

const sites = [1, 2, 3].map(() => createServer((_request, response) => response.end("hello")));
await Promise.all(sites.map((site) => once(site.listen(0, "127.0.0.1"), "listening")));
const [wanted, aboveCeiling, inner] = sites.map((site) => `127.0.0.1:${site.address().port}`);
afterAll(() => sites.map((site) => site.close()));

const env = { COPPICE_EGRESS_ALLOW: `${wanted},${aboveCeiling}`, COPPICE_JOB_LOG_BYTES: String(2 ** 20) };
const dashboard = startDashboard({ env });
const { review, expectErrors } = dashboard;

let app;
let page;
beforeAll(async () => {
  app = await dashboard.server.client.create({ name: "app" });
  page = dashboard.page;
});

const hostile = "<img src=x onerror=alert(1)>";
const open = (path = "") => page.goto(`/workspaces/${app.id}${path}`);
const button = (name, within = page) => within.getByRole("button", { name, exact: true });
const link = (name) => page.getByRole("link", { name, exact: true });
const text = (words) => page.getByRole("main").getByText(words, { exact: true });
const dialog = () => page.getByRole("dialog");
const row = (hasText) => page.getByRole("row").filter({ hasText });
const lines = () => page.getByRole("list", { name: "Lines" }).getByRole("listitem");
const currentLine = (hasText) => page.locator(".text-line[aria-current]").filter({ hasText });

async function submit(verb, fields = {}) {
  for (const [label, value] of Object.entries(fields)) await dialog().getByLabel(label, { exact: true }).fill(value);
  await button(verb, dialog()).click();
  await dialog().waitFor({ state: "detached" });
}

async function download() {
  const [file] = await Promise.all([page.waitForEvent("download"), button("Download").click()]);
  return readFileSync(await file.path());
}

describe("the timeline", () => {
  test("shows commands as they run, and rewinds to a snapshot with the present saved", async () => {
    await open();
    await text("Nothing has run here yet").waitFor();
    await sh(app, "echo one >state");
    await button("Take a snapshot").click();
    await submit("Take it", { Label: hostile });
    await app.run(["sh", "-c", "echo two >state; exit 3"]);
    await text("exit 3").waitFor();
    expect(
      await page.getByRole("button", { name: /^Rewind to before/ }).evaluateAll((all) => all.map((one) => one.title)),
    ).toEqual(["Rewind to before echo two >state; exit 3"]);

    await button(`Rewind to ${hostile}`).click();
    await submit("Rewind");
    await text(`Rewound to ${hostile}`).waitFor();
    const [saved] = await app.snapshots();
    expect((await (await app.fork("saved", { snapshot: saved.id })).files.read("state")).lines).toEqual(["two"]);
    expect((await app.files.read("state")).lines).toEqual(["one"]);
  });

  test("a command stands for the snapshot that its files came from, and says what that lacks", async () => {
    await sh(app, "echo three >state");
    await app.run(["cat", "state"]);
    await button("Fork from before cat state").click();
    await dialog().getByText("1 other command ran in between").waitFor();
    await submit("Fork", { Name: "earlier" });
    expect((await dashboard.server.client.workspace("earlier").files.read("state")).lines).toEqual(["one"]);
    await review("timeline");
  });

  test("has pages, and a fork's begins where it was made", async () => {
    const fork = dashboard.server.client.workspace("earlier");
    await Promise.all(Array.from({ length: 200 }, () => fork.network.set({ mode: "none" })));
    await page.goto("/workspaces/earlier");
    await button("Older").click();
    await button("Rewind to Forked from app").waitFor();
    expect(page.url()).toMatch(/\?until=1$/);
    await button("Newer").click();
    await eventually(async () => expect(await page.locator(".timeline > li").count()).toBe(200));
  });
});

describe("a job", () => {
  const go = (name) => app.files.write(name, "");

  test("is run, and its log follows the tail unless scrolled up, also across a restart", async () => {
    expectErrors(/ERR_CONNECTION|ERR_EMPTY|ERR_INCOMPLETE/);
    await open("/jobs");
    await button("Run a command").click();
    const steps = `for step in a b c; do until [ -e $step ]; do sleep .1; done; echo step $step; done; sleep 600`;
    await submit("Run", { Command: `seq 100000; ${steps}` });
    await text("100000").waitFor();
    expect(await lines().count()).toBeLessThan(60);
    await go("a");
    await text("step a").waitFor();

    await page.locator(".text-lines").evaluate((log) => log.scrollTo({ top: 0 }));
    await button("Follow").waitFor();
    await go("b");
    await text("100,002 lines").waitFor();
    expect(await lines().first().textContent()).toBe("1");
    await button("Follow").click();
    await text("step b").waitFor();

    await dashboard.server.kill();
    await dashboard.server.start();
    await go("c");
    await text("step c").waitFor();
    await text("100,003 lines").waitFor();
  });

  test("is searched, downloaded and killed", async () => {
    await page.getByLabel("Search the log").fill("7777");
    await text("1 of 19").waitFor();
    await button("Next match").click();
    await currentLine("17777").waitFor();
    await button("Previous match").click();
    await page.getByLabel("Search the log").press("Shift+Enter");
    await text("19 of 19").waitFor();
    await page.reload();
    expect(await currentLine("97777").locator("mark").textContent()).toBe("7777");
    expect(String(await download())).toMatch(/^1\n2\n[\d\n]+\n100000\nstep a\nstep b\nstep c\n$/);

    await button("Kill").click();
    await submit("Kill");
    expect((await app.jobs(1))[0].outcome.ended_by).toBe("cancel");
  });

  test("has readable colours, the last state of a progress bar, and no markup", async () => {
    const colours = [
      30,
      31,
      32,
      33,
      34,
      35,
      36,
      37,
      90,
      92,
      93,
      96,
      97,
      2,
      7,
      "30;42",
      "97;41",
      "38;5;226",
      "38;2;0;0;80",
    ];
    const output = `${colours.map((code) => `\\033[${code}m colour ${code} \\033[0m\\n`).join("")}5%%\\r100%%\\n${hostile}`;
    const { exec_id } = await app.run(["printf", `${output}\\n\\033[1mFA\\033[31mIL\\033[0m\\n`]);
    await open(`/jobs/${exec_id}?q=fail`);
    await text("1 of 1").waitFor();
    expect((await lines().allTextContents()).slice(-3)).toEqual(["100%", hostile, "FAIL"]);
    const colourOf = (code) => text(`colour ${code}`).evaluate((span) => getComputedStyle(span).color);
    expect(await colourOf(31)).not.toBe(await colourOf(32));
    await page.emulateMedia({ colorScheme: "dark" });
    await review("log-dark");
    await page.emulateMedia({ colorScheme: "light" });
    await review("log");
  });

  test("says when its log was capped", async () => {
    await app.exec(["seq", "400000"]);
    await link("All jobs").click();
    await link("seq 400000").waitFor();
    await review("jobs");
    await link("seq 400000").click();
    await page.getByText("This log was capped").waitFor();
    await text("400000").waitFor();
  });
});

test("a service is added, restarted and removed, and shows its log", async () => {
  await open("/services");
  await button("Add a service").click();
  const server = `require('http').createServer((_, to) => to.end('the app')).listen(5173, () => console.log('up'))`;
  await submit("Add", { Name: "web", Command: `node -e "${server}"`, Port: "5173" });
  await text("up").waitFor();
  const { exec_id } = await app.services.get("web");
  await review("service");
  await button("Restart web").click();
  await page.getByText("Restarted web.").waitFor();
  expect((await app.services.get("web")).exec_id).not.toBe(exec_id);

  await app.services.set({ name: "broken", argv: ["false"] });
  await link("All services").click();
  await row("broken")
    .getByText(/Ended early.*exit 1/)
    .waitFor();
  await review("services");
  await button("Remove broken").click();
  await submit("Remove");
  expect(await app.services.list()).toMatchObject([{ name: "web", port: 5173 }]);
});

test("a link is created, copied, opened, changed and revoked", async () => {
  await link("Links").click();
  await button("Create a link").click();
  await dialog().getByLabel("Access").selectOption("Private");
  await dialog().getByLabel("Expires").selectOption("In an hour");
  await submit("Create", { Port: "5173" });
  const [made] = await app.ports();
  expect([made.access, Math.round((made.expires_at_ms - Date.now()) / 600_000)]).toEqual(["private", 6]);
  await button("Copy the link to port 5173").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(made.url);
  const [tab] = await Promise.all([page.context().waitForEvent("page"), link("Open the link to port 5173").click()]);
  await tab.getByText("the app").waitFor();
  await tab.close();

  await button("Change the link to port 5173").click();
  await dialog().getByLabel("Access").selectOption("Public");
  await submit("Save");
  expect(await app.ports()).toEqual([{ ...made, access: "public" }]);
  await review("links");
  await button("Revoke the link to port 5173").click();
  await submit("Revoke");
  expect(await app.ports()).toEqual([]);
});

test("a link that is created on a port that has one keeps the terms that are left alone", async () => {
  const made = await app.expose(4100, { access: "private", expiresInMs: 7_200_000 });
  await open("/links");
  await row("4100").waitFor();
  await button("Create a link").click();
  await submit("Create", { Port: "4100" });
  expect(await app.ports()).toEqual([made]);

  await button("Create a link").click();
  await dialog().getByLabel("Port").fill("4100");
  expect(await dialog().getByLabel("Access").inputValue()).toBe("private");
  await dialog().getByLabel("Access").selectOption("Signed in");
  await submit("Create");
  expect(await app.ports()).toEqual([{ ...made, access: "signed_in" }]);

  await button("Change the link to port 4100").click();
  await app.revoke(4100);
  await button("Save", dialog()).click();
  await dialog().getByText("was revoked, or has expired").waitFor();
  await button("Cancel").click();
  expect(await app.ports()).toEqual([]);
});

test("secrets are granted and revoked, and a written one is marked as readable", async () => {
  const { secrets } = dashboard.server.client;
  await secrets.add({ name: "API_TOKEN", value: "brokered-value", hosts: ["api.example.test"] });
  await secrets.add({ name: "DATABASE_URL", value: "written-value", written: true });
  for (const { name } of await app.services.list()) await app.services.remove(name);
  await secrets.grant("API_TOKEN", app.id);
  await link("Secrets").click();
  await button("Grant a secret").click();
  await dialog().getByLabel("Secret").selectOption("DATABASE_URL");
  await dialog().getByText("can read and leak").waitFor();
  await submit("Grant");
  await row("DATABASE_URL").getByText("Readable by the workspace").waitFor();
  expect(await row("API_TOKEN").textContent()).toMatch(/Brokered.*api\.example\.test/);
  await review("secrets");
  await button("Revoke API_TOKEN").click();
  await submit("Revoke");
  expect(await secrets.of(app.id)).toMatchObject([{ name: "DATABASE_URL" }]);
});

test("a change of secrets under a service that runs offers its restart", async () => {
  const { client } = dashboard.server;
  await client.secrets.add({ name: "LATE", value: "late-value", written: true });
  await app.services.set({ name: "reader", argv: ["sh", "-c", 'echo "$LATE" >/tmp/seen; exec sleep 300'] });
  await open("/secrets");
  await button("Grant a secret").click();
  await dialog().getByLabel("Secret").selectOption("LATE");
  await button("Grant", dialog()).click();
  await dialog().getByText("needs a restart of reader in app").waitFor();
  await submit("Restart");
  await eventually(() => sh(app, "grep -q late-value /tmp/seen"));
  await client.secrets.remove("LATE");
  await link("Services").click();
  await row("reader").getByText("Needs a restart").waitFor();
  await app.services.remove("reader");
});

test("a denied host is allowed with one click, or the log says why it cannot be", async () => {
  const reach = (host) => sh(app, `curl -s -o /dev/null -w '%{http_code}' --noproxy '' -x $http_proxy http://${host}`);
  await dashboard.server.client.networkCeiling({ mode: "allowlist", hosts: [wanted, inner] });
  await link("Network").click();
  await text("No connections yet").waitFor();
  await button("Change").click();
  await button("Allowlist").click();
  await submit("Save", { Hosts: `${inner}\r\n` });
  expect(await Promise.all([wanted, aboveCeiling, inner].map(reach))).toEqual(["403", "403", "403"]);

  await row(aboveCeiling).getByText("Only an administrator").waitFor();
  await row(inner)
    .getByText(/No policy can allow it.*COPPICE_EGRESS_ALLOW/)
    .waitFor();
  await button(`Allow ${wanted}`).waitFor();
  expect(await page.getByRole("table").getByRole("button").count()).toBe(1);
  await review("network");
  await button(`Allow ${wanted}`).click();
  await row(wanted).getByText("The policy allows it now.").waitFor();
  expect(await reach(wanted)).toBe("200");
});

test("a policy that drops hosts names them first, also one that was allowed meanwhile", async () => {
  await app.network.set({ mode: "allowlist", hosts: ["kept.example"], registries: true });
  await open("/network");
  await text("kept.example").waitFor();
  await button("Change").click();
  await button("None").click();
  await dialog().getByText("off the allowlist, for good: package registries, kept.example.").waitFor();
  await button("Allowlist").click();
  expect(await dialog().getByText("off the allowlist").count()).toBe(0);
  await app.network.allow({ hosts: ["late.example"] });
  await dialog().getByText("off the allowlist, for good: late.example.").waitFor();
  await submit("Save");
  expect((await app.network.status()).policy).toEqual({ mode: "allowlist", hosts: ["kept.example"], registries: true });
});

describe("files", () => {
  const name = `${hostile} a%20b?#\u202etxt.exe`;
  const entry = (name) => page.getByRole("list", { name: "Entries" }).getByText(name, { exact: true });
  const binary = Buffer.from([0, 1, 2, 255]);

  test("are browsed, shown and downloaded, and the workspace stays paused", async () => {
    expectErrors(/status of 415/);
    await app.files.write(`work/src/${name}`, `\ufeff<script>alert(1)</script>\u202e\r\nneedle\r\n`);
    await app.files.write("logo.png", await page.screenshot({ clip: { x: 0, y: 0, width: 300, height: 120 } }));
    await app.files.write("data.bin", binary);
    await sh(app, "seq -f 'row %g' 50000 >big.txt; ln -s src source");
    await app.pause();

    await link("Files").click();
    await entry("logo.png").waitFor();
    await review("files");
    await entry("logo.png").click();
    await eventually(async () => expect(await page.locator("main img").evaluate((one) => one.naturalWidth)).toBe(300));
    await review("image");
    await link("work").click();
    await entry("data.bin").click();
    await text("This file is not UTF-8 text").waitFor();
    expect(await download()).toEqual(binary);
    await page.goBack();
    await entry("source").click();
    await entry(name.replace("\u202e", "<U+202E>")).click();
    await text("needle").waitFor();
    expect(await lines().allTextContents()).toEqual(["<script>alert(1)</script><U+202E>", "needle"]);
    expect((await app.status()).state).toBe("paused");
  });

  test("are searched, and a large one is read by range", async () => {
    await link("work").click();
    await entry("big.txt").waitFor();
    await page.getByLabel("Search by").selectOption("Name");
    await page.getByLabel("Search here").pressSequentially("BIG\n");
    await text("1 result").waitFor();
    expect(await page.locator("[name=q]:focus").inputValue()).toBe("BIG");
    await page.getByLabel("Search by").selectOption("Text");
    await text("Nothing matches").waitFor();
    await page.getByLabel("Search here").fill("ROW 4321");
    await page.keyboard.press("Enter");
    await text("11 results").waitFor();
    await review("file-search");
    await text("big.txt:43215").click();
    await currentLine("row 43215").waitFor();
    await review("file");
    await link("Next").click();
    await text("row 44001").waitFor();
    await link("Previous").click();
    await currentLine("row 44000").waitFor();
  });

  test("are asked for again after a break, but not by a timer, which would keep the workspace awake", async () => {
    expectErrors(/ERR_FAILED/);
    await page.route(/\/v1\/.*\/files\//, (route) => route.abort(), { times: 1 });
    await open("/files");
    await text("The server is not answering.").waitFor();
    await entry("big.txt").waitFor();

    const asked = [];
    page.on("request", (request) => request.url().includes("/files/") && asked.push(request.url()));
    for (const _poll of [1, 2]) await page.waitForResponse(/\/lineage/);
    expect(asked).toEqual([]);
  });
});

test("a recovery is told until it is dismissed, and again when its fork appears", async () => {
  // Only a fleet loses a node.
  const recovery = { node: "n1", at_ms: 2000, snapshot: { id: "snap_1", created_at_ms: 1000 }, fork: null };
  await page.route(`/v1/workspaces/${app.id}`, async (route) =>
    route.fulfill({ json: { ...(await app.status()), durable: false, recovery } }),
  );
  const notice = page.getByRole("region", { name: "Recovery" });
  await open();
  await notice.getByText(/snap_1.*If n1 returns/).waitFor();
  await button("Dismiss", notice).click();
  await page.reload();
  await text("· head snapshot not yet in storage").waitFor();
  expect(await notice.count()).toBe(0);
  recovery.fork = { id: "ws_2", name: "app-recovered" };
  expect(await notice.getByRole("link").getAttribute("href")).toBe("/workspaces/ws_2");
  await review("recovery");
  await page.unrouteAll({ behavior: "wait" });
});

test("a viewer is offered no change", async () => {
  await app.services.set({ name: "web", argv: ["sleep", "300"] });
  const { key } = await dashboard.server.client.keys.create({ role: "viewer" });
  await page.route("/signin/token", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, json: { ...(await response.json()), token: key } });
  });
  await open();
  const sights = { Timeline: "seq 400000", Jobs: "seq 400000", Services: "web", Secrets: "DATABASE_URL" };
  for (const [tab, sight] of Object.entries(sights)) {
    await link(tab).click();
    const card = page.getByRole("region", { name: tab });
    await card.getByText(sight, { exact: true }).waitFor();
    expect(await card.getByRole("button").allTextContents(), tab).toEqual([]);
  }
  await link("Links").click();
  await text("Links are for the workspace's owner").waitFor();
});
