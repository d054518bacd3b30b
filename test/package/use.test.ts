import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { findPrograms } from "../../src/sandbox/programs.js";
import { launchBrowser } from "../support/browser.js";
import { freshHome, inEachMode, inMode, sh, startServer } from "../support/server.js";
import { installed, nodes, run } from "./installed.js";

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser.close());

inEachMode("the installed package", (as) => {
  test.each(nodes)("runs a workspace and serves the dashboard, on %s", async (_, node) => {
    const server = await startServer({ as, node });
    onTestFinished(() => server.close());
    const workspace = await server.client.create({ name: "first-try" });
    expect(await sh(workspace, "node -v")).toBe((await run(node, ["-v"])).stdout.trim());

    const page = await browser.newPage();
    onTestFinished(() => page.close());
    const missing = [];
    page.on("response", (answer) => answer.status() >= 400 && missing.push(answer.url()));
    await page.goto(JSON.parse((await server.cli(["open", "--json"])).stdout).url);
    await page.getByRole("link", { name: "first-try" }).first().waitFor();
    expect(missing).toEqual([]);
  });
});

describe("a project that has the package without its native modules", () => {
  const cwd = installed.project;
  const coppice = join(cwd, "node_modules/.bin/coppice");
  let server;
  beforeAll(async () => {
    expect(readdirSync(join(cwd, "node_modules")).filter((name) => !/^[.@]/.test(name))).toEqual(["coppice"]);
    cpSync(join(cwd, "node_modules/coppice/examples"), join(cwd, "examples"), { recursive: true });
    server = await startServer();
  });
  afterAll(() => server.close());

  const examples = {
    "best-of-three.mjs": "a - b: fails\na + b: passes\na * b: fails\n",
    "run-commands.mjs": "step 1\nstep 2\nstep 3\nafter rm, cat exits with 1\nafter the rewind: worth keeping\n",
    "serve-an-app.mjs": expect.stringMatching(/^link: http:\S+\nat first: hello\nafter a pause: hello\n$/),
  };
  test.each(readdirSync("examples"))("runs the example %s, which leaves nothing behind", async (name) => {
    const ended = await run(process.execPath, [join("examples", name)], { cwd, env: server.env });
    expect(ended).toEqual({ code: 0, stdout: examples[name], stderr: "" });
    expect(await server.client.list()).toEqual([]);
  });

  test("uses a server through the CLI", async () => {
    const env = { PATH: server.env.PATH, COPPICE_ENDPOINT: server.url, COPPICE_API_KEY: server.token };
    await run(coppice, ["create", "far"], { env });
    onTestFinished(() => server.client.workspace("far").delete());
    expect(await run(coppice, ["run", "far", "--no-stdin", "--", "echo", "hi"], { env })).toMatchObject({
      code: 0,
      stdout: "hi\n",
    });
  });

  test.each(["serve", "doctor", "list"])("is told by `%s` why it has no server of its own", async (command) => {
    const home = await freshHome();
    onTestFinished(() => home.close());
    const { code, stdout, stderr } = await run(coppice, [command], { env: home.env });
    expect(code).toBe(1);
    expect(stdout + stderr).toMatch(/native module koffi does not load.*\n.*--include=optional/);
  });

  test("gets the SDK's types, with no declaration left unchecked", async () => {
    const source = `import { Coppice, type WorkspaceSummary } from "coppice";
      const all: WorkspaceSummary[] = await new Coppice().list();
      const wrong: number = all[0].name;`;
    writeFileSync(join(cwd, "use.ts"), source);
    const flags = "--noEmit --strict --module nodenext --target es2023 --lib es2023 --checkJs --types node".split(" ");
    const files = ["use.ts", ...readdirSync("examples").map((name) => join("examples", name))];
    const tsc = [resolve("node_modules/typescript/bin/tsc"), ...flags, "--typeRoots", resolve("node_modules/@types")];
    const { stdout } = await run(process.execPath, [...tsc, ...files], { cwd });
    expect(stdout).toBe("use.ts(3,13): error TS2322: Type 'string' is not assignable to type 'number'.\n");
  });
});

inMode("root", "a machine that lacks a program", () => {
  const { init } = findPrograms(process.env);
  test.each([
    ["crun", "$(which -a crun runc)"],
    ["catatonit", `${init} /usr/libexec/*/catatonit`],
  ])("is told how to get %s", async (name, files) => {
    const home = await freshHome();
    onTestFinished(() => home.close());
    const hide = `for file in ${files}; do [ ! -e $file ] || mount --bind /dev/null $file; done; exec "$@"`;
    const serve = [join(installed.bin, "coppice"), "serve", "--port", "0"];
    const { code, stderr } = await run("unshare", ["--mount", "sh", "-ec", hide, "sh", ...serve], { env: home.env });
    expect(stderr).toContain(`sudo apt-get install ${name}`);
    expect(code).toBe(1);
  });
});

test("the licences of bundled packages ship with it", () => {
  const dist = join(installed.project, "node_modules/coppice/dist");
  const notices = readFileSync(join(dist, "THIRD-PARTY-LICENSES.txt"), "utf8");
  for (const name of ["hono", "commander", "react", "@fontsource-variable/inter"]) {
    expect(notices).toContain(`\n${name} `);
    expect(notices).toContain(readFileSync(join("node_modules", name, "LICENSE"), "utf8").trim());
  }
  expect(existsSync(join(dist, "../LICENSE"))).toBe(true);
});
