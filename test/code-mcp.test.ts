import { execFile } from "node:child_process";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectHttp, connectStdio, modernRevision, shell } from "./support/mcp.js";
import { committed, project } from "./support/projects.js";
import { sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

test.each(["2025-06-18", modernRevision])(
  "an agent at %s goes from a dirty tree to a fork's changes in it",
  async (revision) => {
    const home = project(server, `${committed}; echo dirty >>a.txt; echo KEY >.env`);
    const { call, close } = await connectStdio(server, { revision });
    onTestFinished(close);
    const [environment, path] = [`app-${revision}`, home.dir];
    const pushed = await call("push_code", { environment, path });
    expect(pushed.text).toMatch(/^Created app-.*Left out, since git ignores them: \.env/s);
    expect((await call("push_code", { environment, path })).text).toMatch(/^Pushed/);
    await call("checkpoint_environment", { environment, count: 2 });
    const winner = `${environment}-2`;
    await call("run_command", { environment: winner, argv: shell("sed -i 1s/1/won/ a.txt; seq 9000 >long") });

    const { text } = await call("diff_environment", { environment: winner });
    expect(text).toMatch(/^2 files changed since the push, \+9001 -1\n.*\n\+won\n.*rest of the patch is left out/s);
    expect(Buffer.byteLength(text)).toBeLessThan(10_000);
    expect(await call("pull_code", { environment: winner, path, apply: true })).toMatchObject({ isError: false });
    expect(home.run("sed -n '1p;$p' a.txt")).toBe("won\ndirty");
    expect((await call("pull_code", { environment: winner, path })).text).toContain(`coppice/${winner} is new`);
    await call("run_command", { environment: winner, argv: shell("git stash -q") });
    const [, ref] = /pull_code with `ref` "(\w+)"/.exec((await call("pull_code", { environment: winner, path })).text);
    await call("pull_code", { environment: winner, path, ref });
    expect(home.run(`git show coppice/${winner}-${ref}:a.txt | sed 1q`)).toBe("won");
    expect((await call("push_code", { environment, path: "/usr" })).text).toMatch(/^outside_roots/);
  },
);

/** `coppice mcp`, started in `cwd` by a client that has these roots, or none. */
async function editor({ revision, roots, cwd = server.dir, env = {} }) {
  const negotiation = revision === modernRevision && { versionNegotiation: { mode: { pin: revision } } };
  const capabilities = roots ? { roots: {} } : {};
  const client = new Client({ name: "coppice-tests", version: "1.0.0" }, { capabilities, ...negotiation });
  if (roots)
    client.setRequestHandler("roots/list", () => ({ roots: roots.map((dir) => ({ uri: pathToFileURL(dir).href })) }));
  const command = { ...server.command(["mcp"]), cwd, env: { ...server.env, COPPICE_MCP_ROOTS: "", ...env } };
  await client.connect(new StdioClientTransport(command));
  onTestFinished(() => client.close());
  return async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;
}

const homeWithKeys = (more = "") => project(server, `mkdir .ssh app; echo KEY >.ssh/id; echo code >app/x; ${more}`);
const names = async () => (await server.client.list()).map(({ name }) => name);

test.each(["2025-06-18", modernRevision])("at %s the client is asked for its roots", async (revision) => {
  const { dir } = homeWithKeys();
  const call = await editor({ revision, roots: [`${dir}/app`], cwd: dir, env: { HOME: dir } });
  await call("push_code", { environment: `asked-${revision}` });
  expect(await sh(server.client.workspace(`asked-${revision}`), "ls -A")).toBe("x");
});

test("a home, a folder above it, or / is never an implied root", async () => {
  const { dir } = homeWithKeys();
  const env = { HOME: dir };
  for (const [cwd, roots] of [[dir], [dir, []], [server.dir], ["/"]]) {
    const call = await editor({ cwd, roots, env });
    // The harmless path first, so that a failure sends no more than that.
    for (const path of [`${dir}/app`, `${dir}/.ssh`, undefined])
      expect(await call("push_code", { environment: "home", path })).toMatch(/^outside_roots.*COPPICE_MCP_ROOTS/s);
  }
  const call = await editor({ roots: [dir], env });
  for (const path of [undefined, dir])
    for (const name of ["push_code", "pull_code"])
      expect(await call(name, { environment: "home", path })).toMatch(/^invalid_directory.*is a home/);
  expect(await call("push_code", { environment: "home", path: ".ssh" })).toMatch(/^outside_roots/);
  expect(await names()).not.toContain("home");

  const started = await editor({ cwd: `${dir}/app`, env });
  expect(await started("push_code", { environment: "home" })).toMatch(/^Created home/);
});

test("the CLI pushes a home only by its absolute path, and not for a folder among its dotfiles", async () => {
  const { dir } = homeWithKeys("git init -q; git add app; git commit -qm dotfiles");
  const workspace = await server.client.create();
  const cli = (cwd, ...words) => {
    const { command, args, env } = server.command(words);
    return promisify(execFile)(command, args, { cwd, env: { ...env, HOME: dir } });
  };
  for (const words of [
    ["push", workspace.name],
    ["create", "--from", "."],
    ["pull", workspace.name, "--apply"],
  ])
    await expect(cli(dir, ...words)).rejects.toThrow(/is a home.*absolute path/s);
  await cli(`${dir}/app`, "push", workspace.name);
  expect(await sh(workspace, "ls -A")).toBe("x");
  await cli(dir, "push", workspace.name, dir, "--force");
  expect(await sh(workspace, "cat .ssh/id")).toBe("KEY");
});

test("local paths are confined to the client's roots, whatever symlinks and repositories lead out of them", async () => {
  const home = project(
    server,
    `${committed}; mkdir -p part/node_modules; touch part/x part/node_modules/y; ln -s .. part/up; git add part`,
  );
  const callTool = await editor({ roots: [`${home.dir}/part`] });
  const call = (name, more) => callTool(name, { environment: "confined", ...more });

  for (const path of [home.dir, "..", "up", server.dir])
    for (const name of ["push_code", "pull_code"]) expect(await call(name, { path })).toMatch(/^outside_roots/);
  expect(await call("push_code", { include: ["up/a.txt"] })).toMatch(/^invalid_request/);
  expect(await call("push_code")).toMatch(/^Created confined.*no git history/s);
  expect(await sh(server.client.workspace("confined"), "ls -A; echo new >x")).toBe("up\nx");
  await call("pull_code", { apply: true });
  expect(home.run("cat part/x")).toBe("new");
});

test("a remote server lists the diff, and no tool that touches local files", async () => {
  const { client, call, close } = await connectHttp(`${server.url}/mcp`, server.token);
  onTestFinished(close);
  const names = (await client.listTools()).tools.map(({ name }) => name);
  expect(names.filter((name) => /_code|^diff/.test(name))).toEqual(["diff_environment"]);
  await expect(call("push_code", { environment: "x" })).rejects.toThrow(/Unknown tool/);
});

test("a token for one workspace cannot compare it with another", async () => {
  const [mine, other] = [await server.client.create(), await server.client.create()];
  const { call, close } = await connectHttp(`${server.url}/mcp`, await mine.token());
  onTestFinished(close);
  expect((await call("diff_environment", { against: other.name })).text).toMatch(/^not_authorized/);
});
