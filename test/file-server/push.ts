import { expect } from "vitest";
import { committed, project } from "../support/projects.js";
import { eventually, sh } from "../support/server.js";
import { stateOf, swapper } from "./swapper.js";

/** Each push changes every path that the guest swaps. It may be refused, but it must end, and say why. */
export async function pushUnderAttack(server, outside) {
  const write = (text) =>
    `mkdir -p a/a b; for file in secret a/secret a/a/secret b/secret; do echo ${text} >$file; done`;
  const home = project(server, `${write("first")}; ${committed}`);
  expect((await server.cli(["create", "app", "--from", home.dir])).code).toBe(0);
  const app = server.client.workspace("app");
  const before = stateOf(outside);

  const argv = swapper(await sh(app, "pwd"), outside, server.pid);
  const swapping = app.run(argv, { timeoutMs: 3_600_000 });
  await eventually(() => sh(app, `test -e ${outside}/secret`));
  for (let round = 0; round < 5; round++) {
    home.run(write(round));
    const { code, stdout, stderr } = await server.cli(["push", "app", home.dir, "--force"]);
    expect(stdout + stderr).not.toMatch(/internal_error|file server/);
    if (code !== 0) expect(stderr || stdout).toMatch(/^coppice: |^CONFLICT /m);
  }
  await app.pause();
  expect((await swapping).ended_by).toBe("pause");
  expect(stateOf(outside)).toEqual(before);
  // What a push replaces, it keeps. Had it read the decoy, the guest would now have a copy.
  const objects = "git cat-file --batch-all-objects --batch";
  expect(await sh(app, `{ ${objects}; find . -type f -exec cat {} +; } | grep -ac outside$ || true`)).toBe("0");
}
