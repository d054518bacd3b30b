import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { applyChanges } from "../src/sdk/tree/apply.js";
import { pullBranch } from "../src/sdk/tree/branch.js";
import { pushTree } from "../src/sdk/tree/push.js";
import { undoApply } from "../src/sdk/tree/undo.js";
import { project } from "../test/support/projects.js";
import { cannotRun, freshHome, sh, startServer } from "../test/support/server.js";
import { randomFor, short } from "./support/run.js";
import { mayMount, smallDisk } from "./support/small-disk.js";

/** Twelve files of 41 blocks, and one that goes or comes back. Git packs them into next to nothing. */
const files = (word) =>
  `for n in $(seq 12); do yes "${word} $n" | head -c 167000 >f$n; done; rm -f only-*; : >only-${word}`;
const start = "git init -q; for n in $(seq 12); do echo $n >f$n; done; git add .; git commit -qm first";
const shrink = "for n in $(seq 12); do echo $n >f$n; done; rm -f only-*";
const sums = "find . -name .git -prune -o -type f -exec sha1sum {} + | sort";

/**
 * Runs an operation with more room each time, until it works. After each failure, which must name the full disk, every
 * file is the old one or the new one. Gives the number of failures.
 */
async function withMoreRoom(disk, name, operation, look, wanted) {
  const random = randomFor(name);
  const whole = [...(await look()).split("\n"), ...wanted.split("\n")];
  let failures = 0;
  for (let blocks = 0; ; blocks += 1 + random.below(blocks * (short ? 6 : 1) + 8)) {
    disk.fill(blocks);
    const error = await operation().then(
      () => undefined,
      (error) => error,
    );
    disk.free();
    const when = `${name}, with ${blocks} blocks free`;
    const now = await look();
    if (!error) {
      expect(now, when).toBe(wanted);
      return failures;
    }
    failures++;
    expect(String(error.code), when).toMatch(/^((workspace|local)_disk_full|apply_cut_short|ENOSPC)$/);
    expect(error.message, when).toMatch(/disk.* is full|no space left/i);
    expect(whole, when).toEqual(expect.arrayContaining(now.split("\n")));
    for (const file of wanted.match(/\.\/f\d+$/gm)) expect(now.match(/\S+$/gm), when).toContain(file);
    expect(blocks, `${when}: ${error.message}`).toBeLessThan(20_000);
  }
}

describe("code on a full disk", () => {
  if (!mayMount) return cannotRun("only root can mount a small disk");

  test.each([
    ["the user's tree", false],
    ["the user's tree, home and temporary files", true],
  ])("that holds %s stays whole, and comes once there is room", async (name, holdsAll) => {
    const [disk, server] = [smallDisk("tmpfs"), await startServer()];
    onTestFinished(async () => {
      vi.unstubAllEnvs();
      await server.close().finally(() => disk.close());
    });
    const own = join(holdsAll ? disk.dir : server.dir, "own");
    mkdirSync(own);
    vi.stubEnv("COPPICE_HOME", own).stubEnv("TMPDIR", own);
    const home = project({ ...server, dir: disk.dir }, start);
    const workspace = await server.client.create();
    await pushTree(workspace, home);
    const [here, there] = [() => home.run(sums), () => sh(workspace, sums)];
    const fails = (what, ...rest) => withMoreRoom(disk, `${what} on ${name}`, ...rest);
    const [before, work] = [here(), await sh(workspace, `${files("theirs")}; ${sums}`)];

    expect(
      await fails("a pull", () => pullBranch(workspace, { dir: home.dir, branch: "work" }), here, before),
    ).toBeGreaterThan(0);
    expect(home.run("git fsck --no-dangling 2>&1; git show work:f12 | wc -c")).toBe("167000");
    expect(await fails("an apply", () => applyChanges(workspace, home), here, work)).toBeGreaterThan(1);
    expect(await fails("an undo", () => undoApply(workspace, home), here, before)).toBeGreaterThan(0);
    expect(await there()).toBe(work);
    const ours = home.run(`${files("ours")}; ${sums}`);
    await fails("a push", () => pushTree(workspace, { dir: home.dir, force: true }), there, ours);
    expect(here()).toBe(ours);
  });

  test("of the server's stays whole, and comes once there is room", async () => {
    const [disk, user] = [smallDisk("tmpfs"), await freshHome()];
    vi.stubEnv("TMPDIR", disk.dir);
    const server = await freshHome({ env: { COPPICE_DISK_FLOOR: "0" } }).finally(() => vi.unstubAllEnvs());
    onTestFinished(async () => {
      vi.unstubAllEnvs();
      disk.free();
      await Promise.all([user.close(), server.close()]).finally(() => disk.close());
    });
    await server.start();
    vi.stubEnv("COPPICE_HOME", user.home);
    const home = project(user, start);
    const workspace = await server.client.create();
    await pushTree(workspace, home);
    const fork = await workspace.fork();
    const fails = (what, ...rest) => withMoreRoom(disk, `${what} on the server's`, ...rest);
    const look = (where) => () => sh(where, sums);

    const work = await sh(fork, `${files("theirs")}; ${sums}`);
    expect(
      await fails("a merge", () => workspace.code.merge({ from: fork.name }), look(workspace), work),
    ).toBeGreaterThan(1);
    await sh(workspace, shrink);
    const ours = home.run(`${files("ours")}; git add .; git commit -qm ours; ${sums}`);
    expect(await fails("a push", () => pushTree(workspace, home), look(workspace), ours)).toBeGreaterThan(1);
    expect(await sh(workspace, "git fsck --no-dangling 2>&1; git status --short; git log -1 --format=%s")).toBe("ours");
    const later = await sh(workspace, `${files("later")}; ${sums}`);
    await fails(
      "an apply",
      () => applyChanges(workspace, home),
      () => home.run(sums),
      later,
    );
    expect(await look(fork)()).toBe(work);
  });
});
