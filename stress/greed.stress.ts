import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { addUser } from "../test/support/accounts.js";
import { cannotRun, sh, startServer } from "../test/support/server.js";
import { memoryOf, supervisorOf } from "./support/holdings.js";
import { short } from "./support/run.js";

const MiB = 2 ** 20;
const limits = { memory_bytes: 64 * MiB, processes: 48, cpus: 0.5, disk_bytes: 32 * MiB };
const seconds = short ? 2 : 20;
/** An answer that takes this long counts as none. */
const patienceMs = 10_000;
const mostGrowthMiB = 150;

const server = await startServer({ env: { COPPICE_DISK_POLL_MS: "250", COPPICE_JOB_LOG_BYTES: String(4 * MiB) } });
afterAll(() => server.close());
const glutton = await addUser(server, "glutton");
const { not_enforced } = await server.client.plans.setLimits("glutton", limits);
let neighbour;
beforeAll(async () => {
  neighbour = await server.client.create();
  await sh(neighbour, "echo fine >answer");
});

/** Runs `eat` on a new workspace, and until it is done asks the neighbour and the server for one answer after another. */
async function beside(eat) {
  const app = await glutton.client.create();
  onTestFinished(() => app.delete());
  const pids = [server.pid, supervisorOf(server)];
  const before = pids.map((pid) => memoryOf(pid, "RssAnon"));
  const worst = { neighbourMs: 0, serverMs: 0, growthMiB: 0 };
  const timed = async (name, ask) => {
    const start = performance.now();
    await ask();
    worst[name] = Math.max(worst[name], Math.round(performance.now() - start));
  };
  let [isOver, asked] = [false, 0];
  const eating = eat(app).finally(() => (isOver = true));
  eating.catch(() => {});
  for (const end = Date.now() + seconds * 1000 + 60_000; !isOver && Date.now() < end; asked++) {
    await timed("neighbourMs", async () => expect(await sh(neighbour, "cat answer")).toBe("fine"));
    await timed("serverMs", () => glutton.client.list());
    const growth = pids.map((pid, index) => Math.round(memoryOf(pid, "RssAnon") - before[index]));
    worst.growthMiB = Math.max(worst.growthMiB, ...growth);
  }
  expect(isOver, "the guest came to an end").toBe(true);
  console.log(`The worst of ${asked}: ${JSON.stringify(worst)}`);
  expect(Math.max(worst.neighbourMs, worst.serverMs)).toBeLessThan(patienceMs);
  expect(worst.growthMiB).toBeLessThan(mostGrowthMiB);
  return { app, ended: await eating };
}

/** Each script also bounds what it takes, so that a limit which fails to hold fails the test and not the machine. */
const again = (script) => ["bash", "-c", `while :; do ${script}; [ $SECONDS -lt ${seconds} ] || break; done`];
const timeoutMs = (seconds + 30) * 1000;

describe("the neighbour and the server answer while a guest eats", () => {
  if (not_enforced.length > 0) return cannotRun(`this machine does not enforce ${not_enforced.join(", ")}`);

  test("memory", async () => {
    const hog = "dd if=/dev/zero of=/dev/null bs=128M count=1";
    const { ended } = await beside((app) => app.exec(again(`${hog} & ${hog}; wait`), { timeoutMs }));
    expect(ended.exceeded).toMatchObject({ memory_bytes: limits.memory_bytes });
  });

  test("memory that no process holds, until a pause frees it", async () => {
    const fill = again("head -c 128M /dev/zero >/dev/shm/ballast");
    const { app, ended } = await beside((app) => app.exec(fill, { timeoutMs }));
    expect(ended.exceeded).toMatchObject({ memory_bytes: limits.memory_bytes });
    await app.pause();
    expect(await sh(app, "ls /dev/shm")).toBe("");
  });

  test("processes, until it is cancelled", async () => {
    // At most 2^8 shells.
    const tree = "grow() { if [ $1 -gt 0 ]; then grow $(($1 - 1)) & grow $(($1 - 1)); else while :; do :; done; fi; }";
    // Bash gives up after 15 s of failed forks, so the first shell makes only one.
    const script = `${tree}; grow 8 & grow 0`;
    const { app, ended } = await beside((app) =>
      app.exec(["bash", "-c", script], { timeoutMs, signal: AbortSignal.timeout((seconds + 1) * 1000) }),
    );
    expect(ended).toMatchObject({ ended_by: "cancel", exceeded: { processes: limits.processes } });
    await app.pause();
    expect(server.processes("grow 8")).toEqual([]);
  });

  test("disk, until it is paused", async () => {
    const fill = "for n in $(seq 200); do head -c 1M /dev/zero >big$n; mkdir d$n; touch d$n/{1..20}; done; sleep 600";
    const { app, ended } = await beside((app) => app.exec(["bash", "-c", fill], { timeoutMs }));
    expect(ended.pause_reason).toMatchObject({ error: "workspace_disk_full", disk_bytes: limits.disk_bytes });
    await expect(app.run(["true"])).rejects.toMatchObject({ status: 507 });
  });

  test.each([
    ["that is read", "head -c 8M /dev/zero", readElsewhere],
    ["in single bytes", "for n in {1..1000}; do printf x; printf y >&2; done; sleep 0.2", readElsewhere],
    ["whose reader stalls", "head -c 8M /dev/zero", stall],
    ["whose reader has left", "yes | head -c 8M", (job) => job.watch(AbortSignal.timeout(100)).then(() => job.wait())],
  ])("output %s", async (_title, script, read) => {
    const { ended: job } = await beside(async (app) => {
      const job = await app.start(again(script), { timeoutMs });
      await read(job, app);
      expect((await job.log({ from_line: -1 })).lines).toHaveLength(1);
      return job.status();
    });
    expect(job.outcome).toMatchObject({ exit_code: 0 });
  });

  test("a terminal that nobody watches", async () => {
    const { ended } = await beside(async (app) => {
      const { terminal_id } = await app.terminals.open();
      const terminal = await glutton.client.terminal(app.id, { attach: terminal_id, onOutput() {} });
      await terminal.write(`timeout ${seconds} yes; exit 7\r`);
      terminal.close();
      return (await app.job(terminal_id).wait(timeoutMs)).outcome;
    });
    expect(ended).toMatchObject({ exit_code: 7 });
  });
});

/** As fast as can be, and by another process, whose work then delays none of this one's questions. */
async function readElsewhere(job, app) {
  await job.watch(AbortSignal.timeout(1));
  const drain =
    'const [, url, authorization] = process.argv; require("http").get(url, { headers: { authorization } }, (answer) => answer.resume())';
  const url = `${server.url}/v1/workspaces/${app.id}/jobs/${job.id}/stream`;
  await promisify(execFile)(process.execPath, ["-e", drain, url, `Bearer ${glutton.credential}`]);
}

function stall(job) {
  const over = new Promise((resolve) => setTimeout(resolve, seconds * 1000));
  return job.follow({ onOutput: () => over });
}
