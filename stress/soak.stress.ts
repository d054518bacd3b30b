import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { inSession, textOf, toolCall } from "../test/support/gateway.js";
import { connectHttp, modernRevision, shell } from "../test/support/mcp.js";
import { visit } from "../test/support/rest.js";
import { eventually, sh, startServer } from "../test/support/server.js";
import { guestCgroups, holdings } from "./support/holdings.js";
import { random, short } from "./support/run.js";

const [rounds, paceMs] = short ? [12, 0] : [600, 3000];
const limitMs = short ? 120_000 : 30 * 60_000;
/** V8 grows its heap and gives it back over minutes, and in a short run is still reaching its working size. */
const memorySlack = short ? 48 : 8;

const patienceMs = 60_000;

const page = 'require("http").createServer((_, response) => response.end("page")).listen(3001)';

/** Each is done to a workspace that is running. */
const chores = {
  async commands(app) {
    expect((await app.run(["head", "-c", "300000", "/dev/zero"])).stdout).toHaveLength(300_000);
    expect((await app.run(["wc", "-c"], { stdin: "x".repeat(100_000) })).stdout).toBe("100000\n");
    const job = await app.start(["sleep", "600"]);
    await Promise.all([job.cancel(), job.follow()]);
    expect((await app.run(["no-such-program"])).exit_code).toBe(127);
  },
  async files(app) {
    await app.files.write("notes/a.txt", "one two\n".repeat(1000));
    await app.files.edit("notes/a.txt", "one", "three", { replaceAll: true });
    await app.files.search({ pattern: "three", limit: 5 });
    await expect(app.files.read("missing")).rejects.toMatchObject({ status: 404 });
    for await (const _ of app.files.downloadArchive("notes")) break;
  },
  async history(app) {
    const { id } = await app.snapshot();
    await sh(app, "echo later >later");
    await app.rewind(id);
    expect((await app.files.list()).entries.map(({ name }) => name)).not.toContain("later");
  },
  async link(app, { server }) {
    await app.services.set({ name: "web", argv: ["node", "-e", page] });
    await eventually(async () => expect((await app.checkPort(3001, 5000)).listening).toBe(true));
    const { url } = await app.expose(3001);
    for (let visits = 0; visits < 5; visits++)
      expect((await visit(url, { headers: { "x-coppice-token": server.token } })).body).toBe("page");
    if (random() < 0.5) await app.revoke(3001);
  },
  async mcp(app, { server }) {
    const revision = random.pick(["2025-06-18", modernRevision]);
    const mcp = await connectHttp(`${server.url}/mcp`, server.token, { revision });
    expect((await mcp.call("run_command", { environment: app.name, argv: shell("echo hi") })).text).toContain("hi\n");
    await mcp.close();
  },
  async session(app, { server }) {
    const { session_id, token } = await server.client.openSession({ workspace: app.id });
    const message = toolCall("run_command", { argv: ["echo", "hi"] });
    expect(textOf(await inSession(server, { session_id, token }, message))).toContain("hi\n");
    await server.client.endSession(session_id);
  },
  async terminal(app, { server }) {
    const attach = random() < 0.5 ? (await app.terminals.open({ mcp: true })).terminal_id : undefined;
    const terminal = await server.client.terminal(app.id, { attach, onOutput: () => {} });
    if (random() < 0.3) return terminal.close();
    await terminal.write("seq 2000; exit 3\r");
    expect(await terminal.ended).toMatchObject({ exit_code: 3 });
  },
};

/** So that a hang says where it is, and at once. */
async function inTime(what, work, ms = patienceMs) {
  const done = new AbortController();
  const late = sleep(ms, null, done).then(() => Promise.reject(new Error(`${what} hangs`)));
  await Promise.race([work, late]).finally(() => done.abort());
}

async function round(server, resident, seenCgroups) {
  const chore = (name, subject) => inTime(`The chore ${name}`, chores[name](subject, { server }));
  const app = await server.client.create();
  await sh(app, "echo first >first");
  const names = Object.keys(chores);
  for (const name of [random.pick(names), random.pick(names)]) await chore(name, app);
  const fork = await app.fork();
  expect(await sh(fork, "cat first")).toBe("first");
  for (const dir of guestCgroups(server)) seenCgroups.add(dir);
  if (random() < 0.5) await random.pick([app, fork]).pause();
  await Promise.all([app.delete(), fork.delete()]);
  await chore(random.pick(["commands", "files", "mcp", "session"]), resident);
}

/** The least of each figure in each quarter of the run. A leak lifts the floor, which garbage and stragglers do not. */
function floors(samples) {
  const quarter = (index) => samples.slice((index * samples.length) / 4, ((index + 1) * samples.length) / 4);
  const least = (name, index) => Math.round(Math.min(...quarter(index).map((sample) => sample[name])) * 10) / 10;
  return Object.fromEntries(Object.keys(samples[0]).map((name) => [name, [0, 1, 2, 3].map((at) => least(name, at))]));
}

/** The first quarter is warm-up. Connections that are kept alive, and threads made on demand, explain a few more. */
function grown(figures) {
  const slack = (name) => (name.endsWith("MiB") ? memorySlack : /^server (descriptors|threads)/.test(name) ? 4 : 0);
  return Object.entries(figures).flatMap(([name, [, early, , late]]) => (late > early + slack(name) ? [name] : []));
}

test("the rule for flatness tells a slow leak from noise", () => {
  const run = (mounts) => floors(Array.from({ length: 40 }, (_, at) => ({ mounts: mounts(at) })));
  expect(grown(run((at) => 30 + (at % 3) * at))).toEqual([]);
  expect(grown(run((at) => 30 + Math.floor(at / 20)))).toEqual(["mounts"]);
});

test("under mixed work, memory, descriptors, mounts and cgroups stay flat", {
  timeout: limitMs + 120_000,
}, async () => {
  // With a limit, each guest gets a cgroup where the machine gives any.
  const server = await startServer({ env: { COPPICE_DEFAULT_MEMORY: "512M", COPPICE_DISK_POLL_MS: "10000" } });
  onTestFinished(() => server.close());
  const resident = await server.client.create();
  await sh(resident, "true");
  const [samples, seenCgroups, began] = [[], new Set(), Date.now()];
  while (samples.length < rounds && Date.now() - began < limitMs) {
    await inTime("A step between chores", round(server, resident, seenCgroups), 2 * patienceMs).catch((cause) => {
      throw new Error(`In round ${samples.length + 1}. The server's log ends:\n${server.log.slice(-3000)}`, { cause });
    });
    await sleep(Math.max(0, began + (samples.length + 1) * paceMs - Date.now()));
    samples.push(holdings(server, seenCgroups));
    if (samples.length % 50 === 0) console.log(`Round ${samples.length}: ${JSON.stringify(samples.at(-1))}`);
  }
  const figures = floors(samples);
  console.log(`${samples.length} rounds in ${Math.round((Date.now() - began) / 1000)} s. Floors, by quarter:`);
  for (const [name, values] of Object.entries(figures)) console.log(`  ${name}: ${values.join(", ")}`);
  expect(samples.length, "rounds done in time").toBeGreaterThanOrEqual(rounds / 2);
  if (process.getuid() === 0) expect(seenCgroups.size, "guests' cgroups seen").toBeGreaterThan(0);
  // A connection that is kept alive for 4 s can outlast a whole quarter of a short run.
  const atRest = () => floors([...samples.slice(0, -1), holdings(server, seenCgroups)]);
  await eventually(() => expect(grown(atRest())).toEqual([]), 6000);
});
