import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { applyChanges } from "../src/sdk/tree/apply.js";
import { pushTree } from "../src/sdk/tree/push.js";
import { committed, project } from "./support/projects.js";
import { sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
  vi.stubEnv("COPPICE_HOME", server.home);
});
afterAll(() => server.close());

async function pushed(script) {
  const home = project(server, script);
  const workspace = await server.client.create();
  const push = (more = {}) => pushTree(workspace, { dir: home.dir, ...more });
  await push();
  return { home, workspace, push, apply: (more = {}) => applyChanges(workspace, { dir: home.dir, ...more }) };
}

test("line ends that a checkout converted are no conflict with an edit or a deletion", async () => {
  const { home, workspace, push, apply } = await pushed(`${committed}; git config core.autocrlf true`);
  await sh(workspace, "rm a.txt b.txt; git checkout -q .; sed -i 1s/1/theirs/ a.txt");
  home.run("sed -i 20s/20/ours/ a.txt; rm b.txt");
  expect((await apply()).conflicts).toEqual([]);
  expect(home.run("ls; git diff -U0 a.txt | grep '^+[a-z]'")).toBe("a.txt\n+theirs\n+ours");

  await push();
  await sh(workspace, "rm .gitignore; git checkout -q .gitignore");
  home.run("echo dist >>.gitignore");
  expect(await push()).toMatchObject({ written: 1, conflicts: [] });
  expect(await sh(workspace, "tail -n1 .gitignore")).toBe("dist");
});
