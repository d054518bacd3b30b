import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cannotRun, eventually, inMode, program, sh, startServer } from "./support/server.js";

const manual = readFileSync("docs/stacks.md", "utf8");
const installMs = 400_000;

inMode("root", "a workspace set up as docs/stacks.md says", () => {
  if (!existsSync("/etc/debian_version")) return cannotRun("the recipes are for Debian");
  let server;
  let app;

  /** Runs the first block of commands under a heading, and gives what it printed. */
  async function follow(heading) {
    const [, commands] = new RegExp(`^#+ ${heading}$.*?^\`\`\`sh$(.*?)^\`\`\``, "ms").exec(manual);
    const script = `exec </dev/null; coppice() { "$NODE" "$PROGRAM" "$@"; }; ${commands}`;
    const env = { ...server.env, NODE: process.execPath, PROGRAM: program };
    return (await promisify(execFile)("sh", ["-ec", script], { env, cwd: server.dir })).stdout;
  }

  beforeAll(async () => {
    // Where the machine has a Rust of rustup's, the workspace need not install Debian's.
    const RUSTUP_HOME = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");
    server = await startServer({ as: "root", env: { RUSTUP_HOME } });
    await follow("Databases, browsers and compilers");
    app = server.client.workspace("app");
    // Only hosts that are containers have these. One keeps packages from starting daemons, the other slows apt down.
    await sh(app, "rm -f /usr/sbin/policy-rc.d /etc/apt/apt.conf.d/docker-clean");
  }, installMs);
  afterAll(() => server.close());

  test(
    "runs PostgreSQL and Redis under their own users, and a fork goes on with its own copy of their data",
    async () => {
      await follow("PostgreSQL");
      await follow("Redis");
      expect(await app.services.list()).toMatchObject([
        { name: "postgres", state: "running", last_outcome: null },
        { name: "redis", state: "running", last_outcome: null },
      ]);
      expect(await sh(app, "ps -o user= -C postgres,redis-server | sort -u")).toBe("postgres\nredis");
      // These are the same whether the package is the host's or was installed here.
      expect(await sh(app, "service postgresql status")).toContain("online");
      expect(await sh(app, "stat -c '%U %a' /run/postgresql")).toBe("postgres 2775");

      const ready = "until pg_isready -q && redis-cli ping 2>&1 | grep -q PONG; do sleep 0.2; done";
      const add = (workspace, word) =>
        sh(workspace, `${ready}; psql -c "insert into words values ('${word}')"; redis-cli rpush words ${word}`);
      const expectWords = async (workspace, ...words) => {
        const read = `${ready}; psql -Atc 'select word from words order by id'; redis-cli lrange words 0 -1`;
        expect((await sh(workspace, read)).split("\n")).toEqual([...words, ...words]);
      };
      await sh(app, "psql -c 'create table words (word text, id serial)'");
      await add(app, "shared");
      const unfinished = "begin; insert into words values ('uncommitted'); select pg_sleep(600)";
      await app.start(["psql", "-c", unfinished]);
      const sleepers = `psql -Atc "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"`;
      await eventually(async () => expect(await sh(app, sleepers)).toBe("1"));

      const fork = await app.fork();
      await add(fork, "fork");
      await add(app, "original");
      await expectWords(fork, "shared", "fork");
      await expectWords(app, "shared", "original");
      // The whole cluster is 39 MiB. Recovery writes to one segment of its log, which is 16.
      const { workspaces } = await server.client.diskUsage();
      expect(workspaces.find(({ workspace }) => workspace.id === fork.id).own_bytes).toBeLessThan(30 * 2 ** 20);

      const later = await app.fork();
      await expectWords(later, "shared", "original");
      await Promise.all([app.pause(), fork.pause(), later.pause()]);
      await add(fork, "woken");
      await expectWords(fork, "shared", "fork", "woken");
      await expectWords(app, "shared", "original");

      // As after a fork in which the old server's process id has gone to a client.
      const client = "sh -c 'sleep 600; :' postgres://localhost >/dev/null 2>&1 &";
      const stale =
        'file=$(echo /var/lib/postgresql/*/main/postmaster.pid); old=$(head -1 $file); sed -i "1s/.*/$!/" $file';
      await sh(fork, `${client} ${stale}; kill -9 $old`);
      await eventually(async () => expect((await fork.services.get("postgres")).last_outcome.signal).toBe("SIGKILL"));
      await expectWords(fork, "shared", "fork", "woken");
      await fork.pause();
    },
    installMs,
  );

  test(
    "renders a page in Chromium",
    async () => {
      expect(await follow("Chromium")).toContain("</script>42");
      expect(await sh(app, "head -c4 page.png | tail -c3")).toBe("PNG");
    },
    installMs,
  );

  test(
    "has a Python virtual environment with its own packages",
    async () => {
      expect(await follow("Python")).toMatch(/^pip .* from \/root\/\.venv\//m);
    },
    installMs,
  );

  test(
    "builds a crate and a C program",
    async () => {
      expect(await follow("C and Rust")).toContain("Hello, world!");
      const source = '#include <stdio.h>\nint main(void) { printf("%d", 6 * 7); }';
      expect(await sh(app, `echo '${source}' >answer.c; cc -o answer answer.c; ./answer`)).toBe("42");
    },
    installMs,
  );
});
