import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { serveRepo } from "./support/git-server.js";
import { startServer } from "./support/server.js";

let repo: Awaited<ReturnType<typeof serveRepo>>;
let server: Awaited<ReturnType<typeof startServer>>;

beforeAll(async () => {
  repo = await serveRepo({ "README.md": "on main" });
  server = await startServer({ env: { COPPICE_EGRESS_ALLOW: repo.allow } });
});

afterAll(async () => {
  await server?.close();
  await repo?.close();
});

async function ok(...args) {
  const result = await server.cli(args);
  expect(result.code, result.stderr + result.stdout).toBe(0);
  return result;
}

const json = async (...args) => JSON.parse((await ok(...args, "--json")).stdout);

describe("workspaces", () => {
  test("create prints just the name, a made-up one too", async () => {
    expect((await ok("create", "named")).stdout).toBe("named\n");
    const madeUp = (await ok("create")).stdout.trim();
    expect((await json("list")).workspaces.map(({ name }) => name)).toEqual(expect.arrayContaining(["named", madeUp]));
  });

  test("create clones the repository at the ref", async () => {
    await repo.git("tag", "v1");
    await repo.git("commit", "--allow-empty", "-m", "after the tag");
    await ok("create", "cloned", "--repo", repo.url, "--ref", "v1");
    const { stdout } = await ok("run", "cloned", "--", "sh", "-c", "cat README.md; git log --format=%s");
    expect(stdout).toContain("on main");
    expect(stdout).not.toContain("after the tag");
  });

  test("a failed clone says that the workspace exists", async () => {
    const { code, stdout } = await server.cli(["create", "bare", "--repo", repo.url, "--ref", "nowhere", "--json"]);
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      error: "clone_failed",
      detail: expect.stringContaining("nowhere"),
      workspace: { name: "bare" },
    });
    await ok("status", "bare");
  });

  test("forks are numbered on from earlier ones, and have the files", async () => {
    await (await server.client.create({ name: "app" })).run(["sh", "-c", "echo prepared >note"]);
    expect((await ok("fork", "app", "--count", "2")).stdout).toBe("app-1\napp-2\n");
    expect((await ok("fork", "app")).stdout).toBe("app-3\n");
    expect((await json("fork", "app-3", "--name", "spare")).workspace.name).toBe("spare");
    expect((await ok("run", "spare", "--", "cat", "note")).stdout).toBe("prepared\n");

    expect((await ok("list")).stdout).toMatch(/^app-3 .* app +1 /m);
    expect((await ok("status", "spare")).stdout).toMatch(/^Fork of +app-3, a fork of app$/m);
    expect((await ok("status", "app")).stdout).toMatch(
      /^Forks +app-1 .*\n +app-2 .*\n +app-3 .*\n +and 1 fork of those/m,
    );
  });

  test("pause is harmless twice, and status shows the lease go and the snapshot come", async () => {
    await (await server.client.create({ name: "nap" })).run(["touch", "file"]);
    expect((await ok("status", "nap")).stdout).toMatch(/State +running\nLease +on .* fencing token \d+/);
    expect((await ok("pause", "nap")).stdout).toContain("Paused nap");
    expect((await ok("pause", "nap")).stdout).toContain("was not running");
    expect(await json("status", "nap")).toMatchObject({
      state: "paused",
      lease: null,
      head_snapshot: { id: expect.any(String) },
    });
  });

  test("archive takes a running workspace, which list then shows only with --all", async () => {
    const workspace = await server.client.create({ name: "old" });
    await workspace.run(["true"]);
    await ok("archive", "old");
    expect((await ok("list")).stdout).not.toContain(workspace.id);
    expect((await ok("list", "--all")).stdout).toMatch(/^old +archived/m);
    expect((await ok("status", workspace.id)).stdout).toMatch(/State +archived/);
  });

  test("a single machine is its own one node, and its workspaces say nothing of a fleet", async () => {
    const [{ node, version, limitations }, all] = await Promise.all([server.client.info(), server.client.list()]);
    const workspaces = all.filter(({ state }) => state === "running").length;
    expect(workspaces).toBeGreaterThan(0);
    const { nodes } = await json("nodes");
    expect(nodes).toMatchObject([{ name: node, state: "ready", version, workspaces, cache: null, limitations }]);
    expect(nodes[0].disk.free_bytes).toBeLessThan(nodes[0].disk.total_bytes);
    const [, row, ...below] = (await ok("nodes")).stdout.split("\n");
    expect(row).toMatch(new RegExp(`^${node} +ready +${workspaces} .*iB of .* ${version} `));
    expect(below.filter((line) => line.startsWith("  ")).map((line) => line.trim())).toEqual(limitations);
    expect((await ok("status", "app")).stdout).not.toMatch(/Durability|Recovery/);
  });

  test("status with no name shows the server and the minutes used", async () => {
    const { stdout } = await ok("status");
    expect(stdout).toContain(server.url);
    expect(stdout).toMatch(/Minutes +\d+\.\d used, no cap/);
    expect(await json("status")).toMatchObject({ server: { url: server.url }, balance: { unlimited: true } });
  });
});

describe("links", () => {
  test("expose gives the link, says who can open it and whether anything listens; revoke ends it", async () => {
    const workspace = await server.client.create({ name: "web" });
    const early = await ok("expose", "web", "3000");
    const url = early.stdout.trim();
    expect(url).toMatch(/^http:\/\/\w+\.localhost:\d+\/?$/);
    expect(early.stderr).toContain("Nothing listens on port 3000");
    expect(early.stderr).toContain("signed in");

    await workspace.run(["sh", "-c", "node -e 'http.createServer().listen(3000)' &"]);
    await expect.poll(async () => (await workspace.checkPort(3000)).listening, { timeout: 20_000 }).toBe(true);
    const later = await ok("expose", "web", "3000");
    expect(later.stdout).toBe(early.stdout);
    expect(later.stderr).not.toContain("Nothing listens");
    expect((await ok("ports", "web")).stdout).toContain(url);
    expect((await ok("status", "web")).stdout).toContain(url);

    await ok("revoke", "web", "3000");
    expect(await json("ports", "web")).toEqual({ port_shares: [] });
  });

  test("open hands its URL to the browser, but not with --json", async () => {
    const dir = mkdtempSync(join(tmpdir(), "coppice-browser-"));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const [BROWSER, opened] = [join(dir, "browser"), join(dir, "opened")];
    writeFileSync(BROWSER, `#!/bin/sh\necho "$1" >>${opened}\n`, { mode: 0o755 });

    const quiet = await server.cli(["open", "--json"], { env: { BROWSER } });
    expect(JSON.parse(quiet.stdout)).toEqual({ url: expect.stringMatching(/^http:/) });
    const { stdout } = await server.cli(["open"], { env: { BROWSER } });
    await expect.poll(() => existsSync(opened) && readFileSync(opened, "utf8"), { timeout: 10_000 }).toBe(stdout);

    const without = await server.cli(["open"], { env: { BROWSER: join(dir, "absent") } });
    expect(without).toMatchObject({ code: 0, stderr: expect.stringContaining("Open it in a browser") });
  });
});

describe("bad input", () => {
  beforeAll(() => server.client.create({ name: "target" }));

  test.each([
    ["status nobody", "workspace_not_found", 1],
    ["run nobody -- true", "workspace_not_found", 125],
    ["run target --", "empty_argv", 125],
    ["jobs target nothing", "job_not_found", 125],
    ["create a/b", "invalid_name", 1],
    ["create target", "name_taken", 1],
    ["create x --repo --upload-pack=x", "invalid_repo", 1],
    ["create x --repo https://example.invalid/x --ref -x", "invalid_ref", 1],
    ["expose target 65536", "invalid_port", 1],
    ["revoke target 80", "port_share_not_found", 1],
    ["fork target --count 0", "invalid_usage", 2],
    ["run target --timeout soon -- true", "invalid_usage", 125],
  ])("`%s` gets %s with its remedy, and changes nothing", async (line, error, exit) => {
    const before = await server.client.list();
    const [command, ...rest] = line.split(" ");
    const [text, asJson] = await Promise.all([
      server.cli([command, ...rest]),
      server.cli([command, "--json", ...rest]),
    ]);
    const body = JSON.parse(asJson.stdout);
    expect(body).toMatchObject({ error, remedy: expect.stringMatching(/\w/) });
    expect(text).toMatchObject({ code: exit, stdout: "", stderr: expect.stringContaining(body.remedy) });
    expect(asJson.code).toBe(exit);
    expect(await server.client.list()).toEqual(before);
  });

  test("a wrong credential is refused, and the owner's is not tried in its place", async () => {
    const { code, stdout } = await server.cli(["list", "--json"], { env: { COPPICE_OPERATOR_TOKEN: "wrong" } });
    expect(code).toBe(1);
    expect(JSON.parse(stdout).error).toMatch(/authority|authorized/);
  });
});

test("every command has help with an example, takes --json, and is in the manual", async () => {
  const manual = readFileSync(new URL("../docs/cli.md", import.meta.url), "utf8");
  const names = [...(await ok("--help")).stdout.matchAll(/^ {2}(\w+) \[options\]/gm)].map((match) => match[1]);
  expect(names).toEqual(expect.arrayContaining(["serve", "run", "mcp"]));
  for (const name of names) {
    const { stdout } = await ok(name, "--help");
    expect(stdout).toContain("--json");
    expect(stdout).toMatch(new RegExp(`Examples?:\\n.*coppice ${name}`));
    expect(manual).toMatch(new RegExp(`^\\| [^|]*\`${name}\\b`, "m"));
  }
});
