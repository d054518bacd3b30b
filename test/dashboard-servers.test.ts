import { expect, test } from "vitest";
import { addUser, allKeptBy } from "./support/accounts.js";
import { startDashboard } from "./support/dashboard.js";
import { httpServer, plain, textOf } from "./support/external.js";

const dashboard = startDashboard();
const { review, expectErrors } = dashboard;

const button = (name, within = dashboard.page) => within.getByRole("button", { name, exact: true });
const dialog = () => dashboard.page.getByRole("dialog");
const field = (label) => dialog().getByLabel(label, { exact: true });
const row = (name) => dashboard.page.getByRole("listitem", { name, exact: true });
const saved = async (name) => (await dashboard.server.client.servers.list()).find((one) => one.name === name);
const envOf = async (name, client = dashboard.server.client) =>
  JSON.parse(textOf(await client.servers.tools.call(`${name}__self`))).env;
async function submit(verb) {
  await button(verb, dialog()).click();
  await dialog().waitFor({ state: "detached" });
}

test("a command is tested before it is saved, and its failure stays text", async () => {
  const { page, server } = dashboard;
  const { command, args } = plain(server, "local");
  await page.goto("/servers");
  await page.getByText("No servers yet").waitFor();
  await button("Add a server").click();
  await field("Name").fill("local");
  await field("Command line").fill(`sh -c 'echo "<img src=x>" >&2; exit 3'`);
  await button("Test").click();
  await dialog()
    .getByRole("status")
    .getByText(/<img src=x>/)
    .waitFor();

  await field("Command line").fill(`${command} '${args[0]}'`);
  for (const [index, name] of ["KEPT", "CHANGED", "DROPPED"].entries()) {
    await button("Add a variable").click();
    await field(`Variable ${index + 1}`).fill(name);
    await field(`Value of ${name}`).fill(`hush-${name}`);
  }
  await button("Test").click();
  await dialog()
    .getByText(/^Connected in [\d.]+ m?s: \d+ tools$/)
    .waitFor();
  expect(await field("Tools").getByRole("listitem").allTextContents()).toContain("echo");
  expect(await saved("local")).toBeUndefined();
  await review("server-add");
  await submit("Save");
  await row("local").getByText("up", { exact: true }).waitFor();
});

test("an edit shows no stored value, and keeps those that it leaves alone", async () => {
  const { page, server } = dashboard;
  const { user_id, client } = await addUser(server, "guest");
  await page.reload();
  await button("Edit local").click();
  expect(await field("Value of KEPT").inputValue()).toBe("");
  expect(await page.content()).not.toContain("hush-");
  await field("Value of CHANGED").fill("hush-again");
  await button("Drop DROPPED").click();
  await field("Who may use its tools").selectOption("Chosen accounts");
  await field("guest").check();
  await submit("Save");
  const env = await envOf("local", client);
  expect([env.KEPT, env.CHANGED, env.DROPPED]).toEqual(["hush-KEPT", "hush-again", undefined]);
  expect((await saved("local")).access).toEqual([user_id]);
});

test("an edit is tested with the stored headers and the hidden parts of the URL, and is not saved by that", async () => {
  const { url, requests } = await httpServer();
  const config = { name: "remote", transport: "http", url: `${url}?key=hush-url`, headers: { "X-Key": "hush-header" } };
  await dashboard.server.client.servers.add(config);
  await button("Edit remote").click();
  expect(await field("URL").inputValue()).toBe(`${url}?key=***`);
  await button("Add a header").click();
  await field("Header 2").fill("X-More");
  await field("Value of X-More").fill("hush-more");
  await button("Test", dialog()).click();
  await field("Tools").getByText("hello").waitFor();
  expect(requests.find(({ headers }) => headers["x-more"])).toMatchObject({
    url: "/mcp?key=hush-url",
    headers: { "x-key": "hush-header" },
  });
  expect((await saved("remote")).header_names).toEqual(["X-Key"]);
  expect(allKeptBy(dashboard.server)).not.toContain("hush-");

  await field("URL").fill(`${url}/other?key=***`);
  await button("Save").click();
  expect(await dialog().getByRole("alert").textContent()).toContain("Type that part again");
  await button("Cancel").click();

  await button("Test remote").click();
  await row("remote").getByText("hello").waitFor();
  await button("Disable local").click();
  await row("local").getByText("disabled").waitFor();
  expect((await saved("local")).enabled).toBe(false);
  await review("servers");
  await button("Remove remote").click();
  await submit("Remove");
  expect(await saved("remote")).toBeUndefined();
});

test("a config is imported as people save it, and asks for the variables that it refers to", async () => {
  const { command, args } = plain(dashboard.server, "pasted");
  const launch = `"command": "${command}", "args": ${JSON.stringify(args)}`;
  const paste = (lines) => field("A client's config").fill(`\uFEFF${lines.join("\r\n")}`);
  await button("Import").click();
  await paste(['{ "mcpServers": {', '  "a": oops } }']);
  expect(await dialog().getByRole("alert").textContent()).toContain("not valid JSON at line 2");
  await paste([
    "// from the laptop",
    '{ "mcpServers": {',
    `  "pasted": { ${launch}, "env": { "API_KEY": "\${TOKEN}", }, }, /* ours */`,
    `  "local": { ${launch} },`,
    '  "<b>off</b>": { "command": "x", "disabled": true },',
    "}, }",
  ]);
  await field("TOKEN").fill("hush-typed");
  await field("Preview").getByText("<b>off</b>").waitFor();
  await review("server-import");
  await submit("Import 1 server");
  expect((await envOf("pasted")).API_KEY).toBe("hush-typed");
  expect((await saved("local")).env_names).toContain("KEPT");

  await button("Import").click();
  await paste([
    "# Codex",
    "[mcp_servers.pasted]",
    `command = "${command}"`,
    `args = ["${args[0]}",]`,
    'env = { API_KEY = "hush-toml" }',
  ]);
  await field("Replace saved servers of the same names").check();
  await submit("Import 1 server");
  expect((await envOf("pasted")).API_KEY).toBe("hush-toml");
});

test("an import over a saved server, or another transport, first names the stored values that would go", async () => {
  await button("Import").click();
  await field("A client's config").fill(
    '{"mcpServers": {"local": {"command": "true", "env": {"KEPT": "new", "CHANGED": ""}}}}',
  );
  await field("Replace saved servers of the same names").check();
  await dialog()
    .getByText(/^Replacing local forgets its stored (?!.*KEPT).*CHANGED/)
    .waitFor();
  await button("Cancel").click();

  await button("Edit local").click();
  await button("HTTP").click();
  await dialog()
    .getByText(/forgets the stored .*KEPT/)
    .waitFor();
  await button("Cancel").click();
});

test("a header that is left empty never takes a stored value's place", async () => {
  const { url, requests } = await httpServer();
  const { servers } = dashboard.server.client;
  await servers.add({ name: "keyed", transport: "http", url, headers: { "X-Key": "hush-stored" } });
  await dashboard.page.goto("/servers");
  await button("Edit keyed").click();
  await field("Value of X-Key").fill(" ");
  await button("Add a header").click();
  for (const [name, problem] of [
    ["x-key", "x-key is there twice"],
    ["X-Other", "X-Other has no value"],
  ]) {
    await field("Header 2").fill(name);
    await button("Save").click();
    await dialog().getByText(problem).waitFor();
  }
  await button("Drop X-Other").click();
  await submit("Save");
  await servers.test("keyed");
  expect(new Set(requests.map(({ headers }) => headers["x-key"]))).toEqual(new Set(["hush-stored"]));
  await servers.remove("keyed");
});

test("an ordinary account is not offered the editor, and its URL says why", async () => {
  expectErrors(/status of 403/);
  const page = await dashboard.newPage((await addUser(dashboard.server, "ordinary")).client);
  await page.goto("/servers");
  expect(await page.getByRole("alert").textContent()).toMatch(/administrator/);
  expect(await page.getByRole("link", { name: "Servers" }).count()).toBe(0);
  expect(await button("Add a server", page).count()).toBe(0);
  await page.context().close();
});
