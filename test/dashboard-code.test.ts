import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { startDashboard } from "./support/dashboard.js";
import { everything, fixture, stdio } from "./support/external.js";
import { eventually, sh } from "./support/server.js";

const dashboard = startDashboard();
const { review, expectErrors } = dashboard;

const hostile = "<img src=x onerror=alert(1)>";
const button = (name, page = dashboard.page) => page.getByRole("button", { name, exact: true });
const field = (name) => dashboard.page.getByLabel(name, { exact: true });
const says = (text, page = dashboard.page) => page.getByText(text).first().waitFor();
const screen = (page = dashboard.page) => page.locator(".xterm-rows");
const shows = (text, page = dashboard.page) => screen(page).getByText(text).first().waitFor();
const call = (text) =>
  dashboard.page.getByRole("list", { name: "Calls" }).getByRole("listitem").filter({ hasText: text });
const result = () => dashboard.page.getByRole("region", { name: "Result" });

async function enter(line) {
  await dashboard.page.locator("[data-link=attached] textarea").focus();
  await dashboard.page.keyboard.insertText(line);
  await dashboard.page.keyboard.press("Enter");
}

let app;
beforeAll(async () => {
  app = await dashboard.server.client.create({ name: "app" });
  await app.files.write("/agent.mjs", readFileSync("test/fixtures/terminal-agent.mjs", "utf8"));
  await app.pause();
});

test("the tab wakes nothing, until a terminal is asked for; an agent in that shows in the feed", async () => {
  const { page } = dashboard;
  await page.goto("/workspaces/app/code");
  await says("No terminal is open");
  await says("Live");
  await review("code-empty");
  expect((await app.status()).state).toBe("paused");

  await button("Wake and open a terminal").click();
  const argv = ["sh", "-c", `echo "${hostile}"; until [ -e /go ]; do sleep 0.1; done`];
  await enter(`node /agent.mjs run_command '${JSON.stringify({ argv })}'`);
  await call(/run_command.*terminal · running<img src=x/).waitFor();
  await sh(app, "touch /go");
  await call("terminal · finished").waitFor();
  await shows("exit code 0");

  await enter(String.raw`ls /; printf '\e[38;2;200;30;90m%s\e[0m\n' tin''ted`);
  const colour = () =>
    screen()
      .getByText("tinted")
      .evaluate((span) => getComputedStyle(span).color);
  await expect.poll(colour, { timeout: 10_000 }).toBe("rgb(200, 30, 90)");
  await app.files.write("/site.js", `require("http").createServer((_, out) => out.end("the app")).listen(3000)`);
  await app.services.set({ name: "web", argv: ["node", "/site.js"], port: 3000 });
  await page.frameLocator("iframe").getByText("the app").waitFor();
  await review("code");
});

test("the terminal follows the window and the theme, lets the keyboard out, and outlasts a reload", async () => {
  const { page } = dashboard;
  await page.setViewportSize({ width: 1280, height: 1000 });
  await expect.poll(() => screen().locator("> div").count()).toBeGreaterThan(35);
  await enter("clear; stty size");
  await shows(new RegExp(`^${await screen().locator("> div").count()} \\d+`));
  await page.emulateMedia({ colorScheme: "dark" });
  await expect.poll(() => screen().evaluate((rows) => getComputedStyle(rows).color)).toBe("rgb(236, 236, 238)");
  await page.keyboard.press("F6");
  await page.keyboard.press("Tab");
  expect(await page.locator(":focus").textContent()).toBe("Preview");

  // The question to the terminal, in the replay, must not be answered into the program that reads by then.
  await enter(String.raw`printf '\e[6n'; read -sdR; echo wait''ing; read word; echo "$word" >/word; echo do''ne`);
  await shows("waiting");
  await page.reload();
  await shows("waiting");
  await enter("again");
  await shows(/^done/);
  expect(await sh(app, "cat /word")).toBe("again");

  const other = await page.context().newPage();
  await other.goto("/workspaces/app/code");
  await shows("waiting", other);
  await button("Use it here").click();
  await says("moved to another window", other);
  await other.close();
  await enter("exit 3");
  await says("The terminal has ended: exit 3");
  await review("code-ended");
});

test("after a restart of the server, it says so and offers a new terminal, and the feed comes back", async () => {
  const { page, server } = dashboard;
  expectErrors(/ERR_CONNECTION|ERR_EMPTY|WebSocket/, /status of 50\d/);
  await button("Open a new terminal").click();
  await page.locator("[data-link=attached]").waitFor();
  await server.kill("SIGTERM");
  await says("The connection broke");
  await server.start();
  await says("The server restarted");
  await says("Live");
  await button("Open a new terminal").click();
  await enter(`node /agent.mjs read_file '{"path": "/word"}'`);
  await call(/read_file\/word.*finished/).waitFor();

  await button("Close the terminal").click();
  await button("Close it").click();
  await says("The terminal was closed");
  expect(await app.terminals.list()).toEqual([]);
});

test("the form calls any tool from its schema", async () => {
  const { page, server } = dashboard;
  await server.client.servers.add(stdio("ev", everything, "stdio"));
  await server.client.servers.add(stdio("exact", fixture("verbatim.mjs")));
  await button("Call a tool").click();
  await says("optional");
  await page.getByText(/^\d+ optional/).click();
  await field("env").fill("{oops}");
  await button("Call").click();
  await says(/argv is required.\s+env is not JSON/);
  await field("argv").fill('sh\n-c\necho "$WORD" | tee /said');
  await field("env").fill(JSON.stringify({ WORD: hostile }));
  await field("timeout_ms").fill("20000");
  await field("snapshot").selectOption("true");
  await page.getByText(/^\d+ optional/).click();
  await button("Call").click();
  await result().getByText(hostile).waitFor();
  await call(/run_command.*dashboard · finished/).waitFor();
  expect(await result().textContent()).toContain("snapshot");
  expect(await sh(app, "cat /said")).toBe(hostile);
  await review("code-tool");

  await field("Tool").selectOption("rewind_environment");
  await field("snapshot").fill("nothing");
  await button("Call").click();
  await button("Call it").click();
  await result().getByRole("alert").getByText("snapshot_not_found").waitFor();

  await field("Tool").selectOption("write_file");
  await field("path").fill("/said");
  await field("Write as JSON").check();
  await field("arguments").fill(JSON.stringify({ ...JSON.parse(await field("arguments").inputValue()), content: "" }));
  await button("Call").click();
  await button("Call it").click();
  await eventually(async () => expect(await sh(app, "cat /said")).toBe(""));

  await field("Tool").selectOption("ev__get-annotated-message");
  await field("messageType").selectOption("success");
  await page.getByText(/^\d+ optional/).click();
  await field("includeImage").selectOption("true");
  await button("Call").click();
  await result().getByText("successfully").waitFor();
  await expect
    .poll(() =>
      result()
        .getByRole("img")
        .evaluate((image) => image.naturalWidth),
    )
    .toBeGreaterThan(0);
  await call(/ev__get-annotated-message.*finished/).waitFor();

  await field("Tool").selectOption("exact__echo");
  const id = page.getByPlaceholder("7205759403792793607");
  await id.fill("7205759403792793609");
  await button("Call").click();
  await button("Call it").click();
  await result().getByText('{"id":7205759403792793609}').waitFor();
});
