import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { addUser } from "./support/accounts.js";
import { startDashboard } from "./support/dashboard.js";
import { connectHttp } from "./support/mcp.js";
import { eventually, sh } from "./support/server.js";

const dashboard = startDashboard();
const { review, expectErrors } = dashboard;

const button = (name, within = dashboard.page) => within.getByRole("button", { name, exact: true });
const rows = () => dashboard.page.getByRole("list", { name: "Workspaces" }).getByRole("listitem");
const row = (name) => rows().filter({ has: dashboard.page.getByRole("link", { name, exact: true }) });
const dialog = () => dashboard.page.getByRole("dialog");
const stateOf = async (name) => (await dashboard.server.client.list()).find((one) => one.name === name)?.state;

describe("the first run", () => {
  test("the server prints a URL that signs in, and the empty page connects an agent", async () => {
    const { server } = dashboard;
    const { port } = new URL(server.url);
    await dashboard.page.goto("about:blank");
    await server.kill("SIGTERM");
    const serving = server.spawn(["serve", "--port", port]);
    serving.stderr.resume();
    const [url] = /http\S+code=\S+/.exec((await once(serving.stdout, "data"))[0]);

    const page = await dashboard.newPage();
    await page.goto(url);
    await page.getByText("No workspaces yet").waitFor();
    await review("empty", page);
    await button("Cursor", page).click();
    await button("Fill in a new key", page).click();
    await page.getByText("shown only this once").waitFor();
    await button("Copy the snippet for Cursor", page).click();
    const { coppice } = JSON.parse(await page.evaluate(() => navigator.clipboard.readText())).mcpServers;
    const agent = await connectHttp(coppice.url, coppice.headers.Authorization.split(" ")[1]);
    await agent.call("create_environment", { name: "first" });
    await agent.close();
    await page.getByRole("link", { name: "first" }).waitFor();
    await page.context().close();
  });

  test("another device pairs by a code, lands where it was going, and signs out", async () => {
    const page = await dashboard.newPage();
    await page.goto("/tree?q=fir");
    await review("sign-in", page);
    await page.getByLabel("Credential or pairing code").fill((await dashboard.server.client.pairingCode()).code);
    await button("Sign in", page).click();
    await page.getByRole("heading", { name: "Fork tree" }).waitFor();
    expect(await page.getByRole("searchbox").inputValue()).toBe("fir");

    await button("Account and theme", page).click();
    await button("Dark", page).click();
    await page.reload();
    await page.getByRole("link", { name: "first" }).waitFor();
    expect(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme)).toBe("dark");
    await review("dark", page);

    expectErrors(/status of 401/);
    await button("Account and theme", page).click();
    await button("Sign out", page).click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    await page.context().close();
  });

  test("the page runs no script but its own, and its files are sent compressed", async () => {
    const { page } = dashboard;
    const asset = page.waitForResponse(/assets\/app-.*\.js/);
    const policy = (await page.goto("/")).headers()["content-security-policy"];
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(policy).not.toContain("unsafe");
    expect((await asset).headers()).toMatchObject({ "content-encoding": "gzip" });
    expect((await fetch(`${dashboard.server.url}/assets/..%2F..%2Fcoppice.js`)).status).toBe(404);
  });
});

describe("workspaces", () => {
  test("are created, and a refusal stays in the form with its remedy", async () => {
    const { page } = dashboard;
    expectErrors(/status of 409/);
    await page.goto("/");
    await button("New workspace").click();
    await page.keyboard.type("first\n");
    expect(await dialog().getByRole("alert").textContent()).toMatch(/name_taken/);
    await review("create");
    await dialog().getByLabel("Name").fill("app");
    await button("Create").click();
    await page.getByRole("heading", { name: "app" }).waitFor();
    expect(await stateOf("app")).toBe("never_started");
  });

  test("show their state, command and links as these change, and a command stays text", async () => {
    const { page, server } = dashboard;
    await page.goto("/");
    await row("app").getByText("Not started").waitFor();
    const app = server.client.workspace("app");
    const job = await app.start(["sh", "-c", "sleep 600", "<img src=x>"]);
    const { url } = await app.expose(5173);
    await row("app").getByText("sh -c 'sleep 600' '<img src=x>'").waitFor();
    await row("app").getByText("Running", { exact: true }).waitFor();
    expect(await row("app").getByRole("link", { name: "Open port 5173 of app" }).getAttribute("href")).toBe(url);
    await job.cancel();
    await job.follow();
    await sh(app, "head -c 3M /dev/zero >big");
    await row("app").getByText("exit 0").waitFor();
  });

  test("are forked, searched, paused and archived, singly or many at once", async () => {
    const { page, server } = dashboard;
    await button("Fork app").click();
    await dialog().getByLabel("How many").fill("4");
    await button("Fork", dialog()).click();
    await page.getByText("Made 4 forks of app.").waitFor();
    await server.client.batches.run([{ workspaces: "app-*", argv: ["sh", "-c", "[ $COPPICE_WORKSPACE != app-2 ]"] }]);
    await row("app-2").getByText("exit 1").waitFor();
    await row("app-2").getByText("[ $COPPICE_WORKSPACE != app-2 ]", { exact: true }).waitFor();
    expect(Number(await row("app").locator(".cost").textContent())).toBeGreaterThan(0);
    await review("workspaces");

    await page.keyboard.press("/");
    await page.keyboard.type("app-");
    await eventually(async () => expect(await rows().count()).toBe(4));
    await page.getByLabel("Select app-4").click();
    await page.getByLabel("Select app-2").click({ modifiers: ["Shift"] });
    await review("selection");
    await button("Pause").click();
    await page.getByText("Paused 3 workspaces.").waitFor();
    expect(await Promise.all(["app-1", "app-2", "app-4"].map(stateOf))).toEqual(["running", "paused", "paused"]);

    await button("Archive").click();
    await button("Archive", dialog()).click();
    await button("Archived 3").click();
    await button("Unarchive app-3").click();
    await eventually(async () =>
      expect(await Promise.all(["app-2", "app-3"].map(stateOf))).toEqual(["archived", "paused"]),
    );
  });

  test("a tree of 100 forks fits the window, with no name cut or covered", async () => {
    const { page, server } = dashboard;
    const [fork] = await server.client.workspace("app").forkMany(95, "try");
    await fork.forkMany(3);
    await page.goto("/tree");
    const nodes = page.getByRole("region", { name: "The forks of app" }).locator(".node");
    await eventually(async () => expect(await nodes.count()).toBe(101));
    const boxes = await nodes.evaluateAll((all) =>
      all.map((node) => {
        const { left, right, top, bottom } = node.getBoundingClientRect();
        const name = node.querySelector(".grow");
        return { left, right, top, bottom, cut: name.scrollWidth > name.clientWidth };
      }),
    );
    const covers = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    expect(boxes.filter((box) => box.cut || box.right > 1280 || boxes.some((other) => covers(box, other)))).toEqual([]);
    expect(Math.max(...boxes.map(({ bottom }) => bottom)) - boxes[0].top).toBeLessThan(800);
    await review("tree");
  });

  test("of 1,000, only those in view are drawn", async () => {
    const user = await addUser(dashboard.server, "many");
    const root = await user.client.create({ name: "oldest" });
    for (const count of [200, 200, 200, 200, 199]) await root.forkMany(count, "fork");
    const page = await dashboard.newPage(user.client);
    await button("Live 1000", page).waitFor();
    expect(await page.locator(".workspace-list li").count()).toBeLessThan(40);
    await page.locator(".workspace-list").press("End");
    await page.getByRole("link", { name: "oldest", exact: true }).waitFor();
    expect(await page.locator(".workspace-list li").count()).toBeLessThan(40);
    await page.context().close();
  });
});

describe("the header", () => {
  test("has a badge that says why MCP is down", async () => {
    const { page, server } = dashboard;
    await page.goto("/connect");
    await button("MCP up").waitFor();
    const file = join(server.home, "mcp.json");
    const announced = readFileSync(file);
    rmSync(file);
    await page.getByRole("button", { name: /MCP down.*discovery file missing/ }).click();
    await page.getByText("COPPICE_MCP_LISTEN").waitFor();
    await review("mcp-down");
    writeFileSync(file, announced);
    await button("MCP up").waitFor();
  });

  test("says when the server is away, and the view recovers by itself", async () => {
    const { page, server } = dashboard;
    expectErrors(/ERR_CONNECTION|ERR_EMPTY/);
    await page.goto("/?q=first");
    await row("first").waitFor();
    await server.kill();
    await page.getByText("The server is not answering. What you see").waitFor();
    expect(await row("first").count()).toBe(1);
    await server.start();
    await server.client.create({ name: "first-again" });
    await row("first-again").waitFor();
    await page.getByText("The server is not answering").first().waitFor({ state: "detached" });
  });
});
