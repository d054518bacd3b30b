import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { check } from "../scripts/sample-home/check.js";
import { fill } from "../scripts/sample-home/fill.js";
import { releasedCommit, releasedDir } from "../scripts/setup/released.js";
import { Coppice } from "../src/sdk/index.js";
import { committed, project } from "./support/projects.js";
import { cannotRun, eventually, freshHome, inEachMode, program, sh } from "./support/server.js";

/** Where a normal user can read it too. */
const released = join(process.env.COPPICE_TEST_BUILD, "released");
const asSample = ({ url, env }, Client = Coppice) => ({ url, as: (token) => new Client({ env, token, login: false }) });

async function succeeds(server, ...args) {
  const { code, stdout, stderr } = await server.cli(args);
  expect(code, `${args.join(" ")}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** Has the home's commands run the released program. Returns the function that installs this one. */
function useReleased(server) {
  const { command } = server;
  server.command = (args) => {
    const usual = command(args);
    return { ...usual, args: usual.args.map((arg) => (arg === program ? join(released, "dist/coppice.js") : arg)) };
  };
  return () => Object.assign(server, { command });
}

function declareTests(as) {
  let server;
  let storage;
  let sample;
  let home;
  let job;
  let supervisors;

  beforeAll(async () => {
    server = await freshHome({
      as,
      env: { COPPICE_BACKUP_PASSWORD: "a long enough password", COPPICE_BACKUP_SECS: "0" },
    });
    storage = join(server.dir, "storage");
    mkdirSync(storage);
    for (const dir of [server.dir, storage]) chmodSync(dir, dir === storage ? 0o777 : 0o755);
    Object.assign(server.env, { COPPICE_BLOB_URL: `file://${storage}`, COPPICE_BACKUPS_KEPT: "1" });
    const upgrade = useReleased(server);
    await server.start();
    const old = asSample(server, (await import(pathToFileURL(join(released, "dist/sdk.mjs")).href)).Coppice);
    const client = old.as();

    sample = await fill(old);
    for (const name of ["app", "fork"]) await client.workspace(name).pause();
    await succeeds(server, "export", "app");
    await succeeds(server, "backup");

    home = project(server, `${committed}; echo dirty >>a.txt`);
    await succeeds(server, "create", "project", "--from", home.dir);
    const work = "echo committed >new.txt; git add new.txt; git commit -qm work; sed -i 1d b.txt";
    await sh(
      client.workspace("project"),
      `git config user.name Agent; git config user.email agent@example.invalid; ${work}`,
    );

    const running = await client.create({ name: "running" });
    await sh(running, "echo unsealed >file");
    job = await running.start(["sh", "-c", "echo before; until [ -e go ]; do sleep 0.1; done; echo after; exit 7"]);
    void job.follow().catch(() => {});
    await eventually(async () => expect((await job.log()).total_lines).toBe(1));
    await eventually(() => {
      supervisors = server.processes("supervisor.js");
      expect(supervisors).toHaveLength(1);
    });

    await server.kill("SIGTERM");
    upgrade();
    await server.start();
  }, 300_000);
  afterAll(() => server.close());

  test("a workspace and its job run on under the old supervisor, and it can be forked and paused", async () => {
    const running = server.client.workspace("running");
    expect(server.processes("supervisor.js")).toEqual(supervisors);
    expect((await running.status()).state).toBe("running");
    const fork = await running.fork();
    await sh(running, "touch go");
    let said = "";
    const onOutput = (_fd, data) => {
      said += Buffer.from(data);
    };
    expect([(await running.job(job.id).follow({ onOutput })).exit_code, said]).toEqual([7, "before\nafter\n"]);
    await running.pause();
    for (const workspace of [fork, running]) {
      expect(await sh(workspace, "cat file")).toBe("unsealed");
      await workspace.delete();
    }
  });

  test("the work in a pushed project is diffed and pulled, and the project is pushed again", async () => {
    const workspace = server.client.workspace("project");
    const patch = await succeeds(server, "diff", "project");
    expect(patch.match(/^\+\+\+ .*/gm)).toEqual(["+++ b/b.txt", "+++ b/new.txt"]);
    await succeeds(server, "pull", "project", home.dir);
    expect(home.run("git log --format=%s coppice/project")).toMatch(/work\nfirst$/);
    await succeeds(server, "pull", "project", home.dir, "--apply");
    const look = "cat new.txt; head -n 1 b.txt; tail -n 1 a.txt";
    expect(home.run(look)).toBe("committed\n2\ndirty");

    home.run("echo later >>a.txt");
    await succeeds(server, "push", "project", home.dir);
    expect(await sh(workspace, `${look}; git log --format=%s`)).toBe("committed\n2\nlater\nwork\nfirst");
    await workspace.delete();
  });

  test("the home is whole", async () => {
    expect(await check(asSample(server), sample)).toEqual([]);
    expect(await server.client.fsck()).toEqual({ ok: true, findings: [], set_aside: [] });
  });

  test("a released server that still runs is ended by `coppice stop`, as other commands advise", async () => {
    const server = await freshHome({ as });
    onTestFinished(() => server.close());
    const upgrade = useReleased(server);
    await server.start();
    await succeeds(server, "create", "late");
    await succeeds(server, "run", "late", "--", "sh", "-c", "echo unsealed >file");
    upgrade();
    expect((await server.cli(["list"])).stderr).toContain("run `coppice stop`");
    expect(JSON.parse(await succeeds(server, "stop", "--json"))).toEqual({ stopped: true, paused: 1 });
    expect(await succeeds(server, "run", "late", "--", "cat", "file")).toBe("unsealed\n");
  });

  test("the export is imported, with its service", async () => {
    await succeeds(server, "import", "app.coppice", "imported");
    const imported = server.client.workspace("imported");
    expect(await sh(imported, "cat link; ls replaced; test ! -e doomed; tool")).toBe("second\nnew\ntool");
    expect((await imported.services.list()).map(({ name }) => name)).toEqual(["web"]);
  });

  test("the backup is restored, and its clear blobs leave the storage with it", async () => {
    const { COPPICE_BLOB_URL, COPPICE_BACKUP_PASSWORD, COPPICE_BACKUP_SECS } = server.env;
    const next = await freshHome({ as, env: { COPPICE_BLOB_URL, COPPICE_BACKUP_PASSWORD, COPPICE_BACKUP_SECS } });
    onTestFinished(() => next.close());
    next.seed();
    await succeeds(next, "restore", "--keep-credentials");
    await next.start();
    expect(await check(asSample(next), sample)).toEqual([]);

    const blobs = () => readdirSync(join(storage, "blobs"));
    const isGzip = (name) => readFileSync(join(storage, "blobs", name)).toString("hex", 0, 3) === "1f8b08";
    expect(blobs().filter(isGzip).length).toBeGreaterThan(5);
    await server.client.backUp();
    expect([blobs().length > 5, blobs().filter(isGzip)]).toEqual([true, []]);
  });
}

if (existsSync(releasedDir)) {
  beforeAll(() => {
    cpSync(releasedDir, released, { recursive: true });
    execFileSync("chmod", ["-R", "a+rX", released]);
  });
  inEachMode("what the last release has made", declareTests);
} else cannotRun(`the clone lacks the commit ${releasedCommit}, so \`npm test\` could not build that release`);
