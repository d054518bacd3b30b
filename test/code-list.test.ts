import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectStdio } from "./support/mcp.js";
import { committed, project } from "./support/projects.js";
import { eventually, sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.close());

async function ok(...args) {
  const { code, stdout, stderr } = await server.cli(args);
  expect(code, stderr).toBe(0);
  return stdout;
}
const named = (name) => server.client.workspace(name);
const listed = async (match, waitMs) => (await server.client.list({ match, waitMs }))[0];
const fresh = async (name) => (await listed(name, 60_000)).code;

/** A project called shop, pushed to a new workspace. */
async function pushed(name) {
  const home = project(server, `mkdir shop; cd shop; ${committed}`);
  await ok("create", name, "--from", `${home.dir}/shop`);
  return { dir: `${home.dir}/shop`, run: (script) => home.run(`cd shop; ${script}`) };
}

test("a list shows the project, the last use and the lines changed, and wakes nothing", async () => {
  await pushed("day");
  await sh(named("day"), "sed -i 1d a.txt; seq 3 >new");
  await named("day").pause();
  const { used_at_ms } = await listed("day");
  expect(used_at_ms).toBeGreaterThan((await named("day").jobs(1))[0].started_at_ms);
  // Nobody asks for the reading.
  const figures = { project: "shop", files: 2, added: 3, removed: 1, unpulled: { files: 2, refs: [] }, current: true };
  await eventually(async () => expect((await listed("day")).code).toMatchObject(figures));
  await named("day").fork("day-idea");
  expect(await listed("day-idea")).toMatchObject({ state: "paused", used_at_ms: null, code: figures });

  await server.kill("SIGTERM");
  await server.start();
  expect(await listed("day")).toMatchObject({ state: "paused", used_at_ms, code: figures });
  expect(await ok("list", "day*")).toMatch(/^day +paused +shop +\+3 -1 +no +.* ago .*\nday-idea .* no +never +day /m);
  const { call, close } = await connectStdio(server);
  onTestFinished(close);
  const { text } = await call("list_environments", { match: "d?y" });
  expect(text).toMatch(/^1 environment .*\nday .*, used .*; code: shop, \+3 -1, never pulled$/);
});

test("a figure that may be out of date is never called current", async () => {
  await pushed("stale");
  const workspace = named("stale");
  const { id: clean } = await workspace.snapshot();
  const holds = async (added) => {
    const { code } = await listed("stale");
    if (code?.current) expect(code.added).toBe(added);
    expect(await fresh("stale")).toMatchObject({ added, current: true });
  };
  await holds(0);
  expect((await listed("stale")).code.current).toBe(true);
  await workspace.files.write("one", "1\n");
  await holds(1);
  await sh(workspace, "seq 2 >two");
  await holds(3);
  await workspace.rewind(clean);
  await holds(0);

  await sh(workspace, "mkfifo /tmp/go; (read _ </tmp/go; seq 5 >late) >/dev/null 2>&1 &");
  await fresh("stale");
  expect((await listed("stale")).code.current).toBe(false);
  const { used_at_ms } = await listed("stale");
  await workspace.code.diff();
  expect((await listed("stale", 60_000)).used_at_ms).toBe(used_at_ms);
});

test("delete names the work that was never pulled, as it is now, and --yes says what went", async () => {
  await pushed("idea");
  await named("idea").forkMany(3);
  await fresh("idea-*");
  await sh(named("idea-1"), "seq 4 >new");
  await sh(named("idea-2"), "git switch -qc spike; echo 1 >x; git add x; git commit -qm x; git switch -q main");
  const asked = await server.cli(["delete", "idea-*"]);
  expect(asked).toMatchObject({ code: 1, stdout: "" });
  expect(asked.stderr).toContain("idea-1 has work that was never pulled: 1 changed file (+4 -0).\n");
  expect(asked.stderr).toMatch(/idea-2 has work that was never pulled: the branch spike\.\nAdd --yes/);
  expect(await server.client.match("idea-*")).toHaveLength(3);

  expect((await ok("delete", "idea-*", "--yes")).replace(/ \(ws_\w+\)/g, "").split("\n")).toEqual([
    "Deleted idea-1. It had work that was never pulled: 1 changed file (+4 -0).",
    expect.stringMatching(/^Deleted idea-2\. It had work .*spike\.$/),
    "Deleted idea-3.",
    "",
  ]);
});

test("a server that stops while it reads a paused workspace leaves no process behind", async () => {
  await pushed("cut");
  await sh(named("cut"), "printf '#!/bin/sh\\nexec sleep 321' >/usr/local/bin/git; chmod +x /usr/local/bin/git");
  await named("cut").pause();
  await server.client.listPage({ match: "cut", waitMs: 0 });
  await eventually(() => expect(server.processes("321")).not.toEqual([]));
  await server.client.stopServer();
  await eventually(() => expect(server.processes()).toEqual([]));
  await server.start();
  await named("cut").delete();
});

test("a pattern works wherever it makes sense, goes on past a refusal, and is explained elsewhere", async () => {
  await server.client.create({ name: "many" });
  await named("many").forkMany(2);
  expect(await ok("expose", "many-*", "3000")).toMatch(/^many-1: http\S+\nmany-2: http\S+\n$/);
  expect(await ok("ports", "many-1,many-2")).toMatch(/^many-2: 3000 +http/m);
  await ok("revoke", "many-1", "3000");
  const { code, stdout } = await server.cli(["revoke", "many-*", "3000", "--json"]);
  expect([code, JSON.parse(stdout).results]).toMatchObject([
    1,
    [
      { workspace: { name: "many-1" }, error: "port_share_not_found" },
      { workspace: { name: "many-2" }, port_share: { port: 3000 } },
    ],
  ]);
  await ok("service", "add", "many-*", "idle", "--", "sleep", "300");
  expect(await ok("service", "remove", "many-*", "idle")).toBe("many-1: Removed idle.\nmany-2: Removed idle.\n");
  await ok("snapshot", "many-*", "start");
  expect(await ok("rewind", "many-*", "start")).toMatch(/^many-2: Rewound .* coppice rewind many-2 snap/m);
  for (const args of [["status"], ["fork"], ["history"], ["export"]])
    expect((await server.cli([...args, "many-*"])).stderr).toContain('takes one workspace, and "many-*" is a pattern');

  const { call, close } = await connectStdio(server);
  onTestFinished(close);
  await call("set_service", { environment: "many-*", name: "idle", argv: ["sleep", "300"] });
  expect(await call("remove_service", { environment: "many-1,many-2", name: "idle" })).toMatchObject({
    isError: false,
  });
  const exposed = await call("expose_port", { environment: "many-*", port: 80, check: false });
  expect(exposed.text).toMatch(/^2 environments\.\nmany-1: http.*\nmany-2: http/s);
  await call("revoke_port", { environment: "many-2", port: 80 });
  expect(await call("revoke_port", { environment: "many-*", port: 80 })).toMatchObject({
    isError: true,
    text: expect.stringMatching(/1 need attention: many-2\.\nmany-1: .*revoked.*\nmany-2: port_share_not_found/),
  });
});
