import { beforeAll, describe, expect, test } from "vitest";
import { pushTree } from "../src/sdk/index.js";
import { startDashboard } from "./support/dashboard.js";
import { project } from "./support/projects.js";
import { eventually, sh } from "./support/server.js";

const dashboard = startDashboard();
const { review, expectErrors } = dashboard;

const button = (name, within = dashboard.page) => within.getByRole("button", { name, exact: true });
const column = (name) => dashboard.page.getByRole("article", { name, exact: true });
const columns = () => dashboard.page.getByRole("article").getByRole("heading").allTextContents();
const appOf = (name) => column(name).frameLocator("iframe");
const patch = (name, within = dashboard.page) => within.getByRole("group", { name, exact: true });
const linesOf = (kind, name) => patch(name).locator(`.diff-code-${kind}`).allTextContents();
const statesOf = async (state) =>
  (await dashboard.server.client.list()).filter((one) => one.state === state).map(({ name }) => name);
const param = (name) => new URL(dashboard.page.url()).searchParams.get(name);

const markup = "<img src=x onerror=alert(1)>";
const serve = `http.createServer((_, out) => out.setHeader("content-type", "text/html").end(fs.readFileSync("page"))).listen(3000)`;
let local;
let app;
let forks;

beforeAll(async () => {
  const { server } = dashboard;
  local = project(
    server,
    "echo '<h1>plain</h1>' >page; seq 30 >old.txt; seq 100 120 >gone; echo true >run; echo x >link; echo same >crlf",
  );
  app = await server.client.create({ name: "app" });
  await pushTree(app, { dir: local.dir });
  await sh(app, "echo notes >before-the-fork");
  await app.pause();
  await app.services.set({ name: "web", port: 3000, argv: ["node", "-e", serve] });
  await app.services.set({ name: "api", port: 2000, argv: ["sleep", "600"] });
  await app.expose(3000);
  forks = await app.forkMany(20);
  await app.pause();
});

describe("Compare", () => {
  test("shows each fork's app with no further sign-in, its result and its diff, and wakes none", async () => {
    const { page } = dashboard;
    await sh(forks[0], "echo '<h1>green</h1>' >page");
    await forks[1].run(["sh", "-c", `echo '<h1>red</h1>' >page; seq 100; printf '\\033[31m%s\\n' '${markup}'; exit 3`]);
    await dashboard.server.client.list({ match: "app-1", waitMs: 60_000 });
    await page.goto("/");
    await page.getByRole("link", { name: /^Changes in app-1: my project.*, \+2 -1, never pulled/ }).waitFor();
    await review("list-with-code");
    await page.getByRole("link", { name: "Compare 20 forks of app" }).click();

    await appOf("app-1").getByRole("heading", { name: "green" }).waitFor();
    await appOf("app-2").getByRole("heading", { name: "red" }).waitFor();
    expect(await columns()).toEqual(["app-1", "app-2", "app-3", "app-4"]);
    expect(await forks[0].ports()).toMatchObject([{ port: 3000, access: "private" }]);
    await column("app-2").getByText("exit 3", { exact: true }).waitFor();
    await column("app-2").getByRole("log").getByText(markup, { exact: true }).waitFor();
    await patch("page", column("app-1")).getByText("<h1>green</h1>").waitFor();
    await column("app-4").getByText("1 file since the push").waitFor();
    await review("compare");
    expect(await statesOf("running")).toEqual(["app-1", "app-2"]);

    await button("Wake and preview", column("app-3")).click();
    await appOf("app-3").getByRole("heading", { name: "plain" }).waitFor();
    await column("app-3").getByTitle("Running").waitFor();
    // The pause may cut a diff short.
    expectErrors(/status of 409/);
    await forks[2].pause();
    await button("Wake and preview", column("app-3")).waitFor();
    await column("app-3").getByText("1 file since the push").waitFor();
    expect(await statesOf("running")).toEqual(["app-1", "app-2"]);
  });

  test("keeps the choice of forks in the URL, and on a fork shows its siblings", async () => {
    const { page } = dashboard;
    await button("1 failed").click();
    await eventually(async () => expect(await columns()).toEqual(["app-2"]));
    await button("app-1 passed").click();
    await page.reload();
    await eventually(async () => expect(await columns()).toEqual(["app-1", "app-2"]));

    await page.goto("/workspaces/app-9/compare");
    await eventually(async () => expect(await columns()).toEqual(["app-1", "app-2", "app-3", "app-9"]));
    await button("Show all").click();
    await column("app-20").waitFor();
    expect(await column("app-20").getByRole("region").count(), "a column out of view loads nothing").toBe(0);
    await column("app-20").scrollIntoViewIfNeeded();
    await column("app-20").getByText("No command yet").waitFor();
  });

  test("runs a command on those shown, with output as it comes, and stops it", async () => {
    const { page } = dashboard;
    await page.goto("/workspaces/app/compare?forks=app-1,app-2");
    await page.getByLabel("Command").fill('echo "<h1>$COPPICE_WORKSPACE</h1>" >page; echo under way; sleep 600');
    await button("Run on the 2 shown").click();
    await column("app-2").getByRole("log").getByText("under way").waitFor();
    await column("app-1").getByRole("log").getByText("under way").waitFor();
    await button("Stop").click();
    await column("app-1").getByText("cancelled", { exact: true }).waitFor();
    await appOf("app-2").getByRole("heading", { name: "app-2" }).waitFor();
    await patch("page", column("app-2")).getByText("<h1>app-2</h1>").waitFor();
    expect(await forks[2].jobs()).not.toContainEqual(expect.objectContaining({ argv: expect.arrayContaining(["sh"]) }));
  });

  test("of two forks that were ticked in the list, Enter runs on those two, and only the other is to be archived", async () => {
    const page = await dashboard.newPage(dashboard.server.client);
    for (const name of ["app-19", "app-20"]) await page.getByLabel(`Select ${name}`).check();
    await page.getByRole("link", { name: "Compare", exact: true }).click();
    await page.getByLabel("Command").fill("echo chosen");
    await page.keyboard.press("Enter");
    const ran = async () =>
      (await dashboard.server.client.overview()).filter(({ last_command: job }) => job?.argv.includes("echo chosen"));
    await page.getByRole("log").getByText("chosen").nth(1).waitFor();
    expect((await ran()).map(({ name }) => name)).toEqual(["app-19", "app-20"]);
    await button("Choose app-20", page).click();
    await button("Archive 1 fork", page).waitFor();
    expect(await page.getByRole("dialog").getByRole("listitem").filter({ hasText: "app-" }).allTextContents()).toEqual([
      expect.stringContaining("app-19"),
    ]);
    await page.context().close();
  });

  test("a winner comes with its pull command, and the rest are archived, less those kept", async () => {
    const { page, server } = dashboard;
    await page.goto("/workspaces/app/compare");
    await button("Choose app-2").click();
    const dialog = page.getByRole("dialog");
    const brought = dialog.getByRole("list", { name: "Files that a pull brings" }).locator("code");
    await eventually(async () => expect(await brought.allTextContents()).toEqual(["before-the-fork", "page"]));
    await review("winner");
    await button("Copy the command", dialog).click();
    const [, ...args] = (await page.evaluate(() => navigator.clipboard.readText())).split(" ");
    expect(await server.cli([...args, local.dir])).toMatchObject({ code: 0 });
    expect(local.run("cat page before-the-fork")).toBe("<h1>app-2</h1>\nnotes");

    await dialog.getByLabel("app-1", { exact: true }).uncheck();
    await button("Archive 18 forks").click();
    await page.getByText("Archived 18 workspaces.").waitFor();
    expect(await statesOf("archived")).toEqual(forks.slice(2).map(({ name }) => name));
    await button("Close").click();
  });

  test("runs a command on all, shown or not", async () => {
    const { page } = dashboard;
    await button("app-1 failed").click();
    await page.getByLabel("Command").fill("echo $COPPICE_WORKSPACE >/tmp/ran");
    await button("Run on all 2").click();
    await button("2 passed").waitFor();
    expect(await columns()).toEqual(["app-2"]);
    expect(await sh(forks[0], "cat /tmp/ran")).toBe("app-1");
  });

  test("a workspace with no forks, no code and no port says so", async () => {
    const { page, server } = dashboard;
    expectErrors(/status of 409/);
    await server.client.create({ name: "bare" });
    await page.goto("/workspaces/bare/compare");
    await button("Make forks").click();
    await button("Fork", page.getByRole("dialog")).click();
    await page.getByText("No code yet").waitFor();
    await page.getByText("Which port is the app on?").waitFor();
  });
});

describe("the Diff tab", () => {
  const odd = `a "b"\t${markup} *.txt`;

  test("shows every kind of change, as text", async () => {
    const { page } = dashboard;
    await sh(
      forks[0],
      `mkdir src; mv old.txt 'src/new name.txt'; sed -i 's/^15$/15 and more/' src/*; rm gone link; ln -s page link
      chmod +x run; printf 'same\\r\\n' >crlf; printf '\\0\\1' >logo.png; touch empty; seq 50000 >huge
      printf '%s\\342\\200\\256\\n' '${markup}' >'${odd}'`,
    );
    await page.goto("/workspaces/app-1/diff");
    await page.getByText("11 files since the push").waitFor();
    await patch(odd).waitFor();
    expect(await linesOf("insert", odd)).toEqual([`${markup}<U+202E>`]);
    expect(await linesOf("insert", "old.txt → src/new name.txt")).toEqual(["15 and more"]);
    expect(await linesOf("delete", "gone")).toHaveLength(21);
    expect(await linesOf("insert", "crlf")).toEqual(["same<CR>"]);
    expect([await linesOf("delete", "link"), await linesOf("insert", "link")]).toEqual([["x"], ["page"]]);
    await patch("run").getByText("from 100644 to 100755").waitFor();
    await patch("logo.png").getByText("A binary file was added").waitFor();
    await patch("empty").getByText("An empty file").waitFor();
    await review("diff");

    expect(await linesOf("insert", "huge")).toEqual([]);
    await button("Show the changes", patch("huge")).click();
    await button("Show more lines").click();
    await patch("huge").getByText("48001 more lines").waitFor();
    expect(await linesOf("insert", "huge")).toHaveLength(1999);
  });

  test("keeps the file, the layout and the base in the URL", async () => {
    const { page } = dashboard;
    await page.getByRole("button", { name: /new name/ }).click();
    await button("Split").click();
    await page.reload();
    const row = page.getByRole("row").filter({ hasText: "15 and more" });
    await row.waitFor();
    expect(await row.getByRole("cell").allTextContents()).toEqual(["15", "15", "15", "15 and more"]);
    expect(await page.locator(".patch").count()).toBe(1);
    await review("diff-split");

    await button("All files").click();
    await patch("before-the-fork").waitFor();
    await page.getByLabel("Compare with").selectOption("fork");
    await page.getByText("10 files since the fork").waitFor();
    await page.getByLabel("Compare with").selectOption({ label: "Against app-2" });
    await eventually(async () => expect(await linesOf("delete", "page")).toEqual(["<h1>app-2</h1>"]));
    expect(param("base")).toBe(forks[1].id);
  });

  test("follows commands, and draws only part of a diff that is too large", async () => {
    const { page } = dashboard;
    await page.goto("/workspaces/app-2/diff");
    await patch("page").waitFor();
    await sh(
      forks[1],
      "head -c 6000000 /dev/zero | tr '\\0' x >bundle.js; mkdir many; cd many; seq 5100 | xargs touch",
    );
    await page.getByText("Only the first 5000 of 5103 files").waitFor();
    await patch("many/1").getByText("An empty file").waitFor();
    await button("Show the changes", patch("bundle.js")).click();
    await patch("bundle.js").getByText("Only the first 4 MiB were read").waitFor();
    expect(await linesOf("insert", "bundle.js")).toEqual([`${"x".repeat(999)}…`]);
    await button("Show more files").click();
    await eventually(async () => expect(await page.locator(".patch").count()).toBe(60));
    expect(await page.getByRole("list", { name: "Changed files" }).getByRole("listitem").count()).toBeLessThan(50);

    await page.getByLabel("Filter the files").fill("many/4321");
    await patch("many/4321").getByText("An empty file").waitFor();
  });
});
