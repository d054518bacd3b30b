import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { marked, plain, shell, textOf } from "./support/external.js";
import { eventually, inEachMode, startServer } from "./support/server.js";

inEachMode("a stdio server", (as) => {
  let server;
  let servers;
  beforeAll(async () => {
    server = await startServer({ as, env: { COPPICE_EXTERNAL_ANSWER_MS: "2000", CLOUD_KEY: "the server's" } });
    servers = server.client.servers;
  });
  afterAll(() => server.close());

  const self = async () => JSON.parse(textOf(await servers.tools.call("kid__self", {})));

  async function withDaemon() {
    const mark = randomUUID();
    await servers.add(plain(server, "kid", mark), { replace: true });
    await eventually(async () => expect(await servers.list()).toMatchObject([{ state: "up" }]));
    const before = marked(mark).length;
    await servers.tools.call("kid__daemon", { mark });
    expect(marked(mark)).toHaveLength(before + 1);
    return mark;
  }

  test("that never answers behind a wrapper times out, and leaves no process", async () => {
    const mark = randomUUID();
    const script = `echo wait >&2; setsid sh -c 'sleep 600; : ${mark}' >/dev/null 2>&1 & sleep 600; :`;
    const testing = servers.test(shell("mute", script));
    await eventually(() => expect(marked(`sh\0-c\0sleep 600; : ${mark}`)).toHaveLength(1));
    expect(await testing).toMatchObject({ ok: false, error: "timed out after 2s", detail: "stderr: wait" });
    expect(marked(mark)).toEqual([]);
  });

  test("runs as the server's user, with a minimal environment", async () => {
    await servers.add({ ...plain(server, "kid"), env: { API_KEY: "its own" } });
    const { env, cwd, uid } = await self();
    expect(env).toMatchObject({ API_KEY: "its own", HOME: server.dir, PATH: server.env.PATH });
    expect(Object.keys(env).filter((name) => /COPPICE|CLOUD|proxy|npm/i.test(name))).toEqual([]);
    expect([cwd, uid]).toEqual(["/", statSync(server.home).uid]);
  });

  test("leaves no daemon when it is removed", async () => {
    const mark = await withDaemon();
    await servers.remove("kid");
    expect(marked(mark)).toEqual([]);
  });

  test("is reported as removed only when the slowest of its processes has ended", async () => {
    await servers.add(plain(server, "kid"), { replace: true });
    const mark = randomUUID();
    // A process loses its command line as it begins to end, and freeing this much memory then takes it a while.
    await servers.tools.call("kid__daemon", { mark, mebibytes: 400 });
    const [pid] = marked(mark);
    expect(existsSync(`/proc/${pid}`)).toBe(true);
    await servers.remove("kid");
    expect(existsSync(`/proc/${pid}`)).toBe(false);
  });

  test.each(["SIGTERM", "SIGKILL"])("leaves no daemon at a %s of Coppice, and is back after it", async (signal) => {
    const mark = await withDaemon();
    await server.kill(signal);
    await eventually(() => expect(marked(mark)).toEqual([]));
    await server.start();
    expect(await servers.tools.call("kid__echo", { content: [] })).toEqual({ content: [] });
  });
});
