// What becomes of seals that the storage has not taken yet.
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeEach, expect, test } from "vitest";
import { inState, kubectl, minio, nodeNamed, otherThan, output, resetIngress } from "./support/cluster.js";
import { lead, restore } from "./support/fleet.js";
import { eventually, sh, startServer } from "./support/server.js";
import { runningOn, untilDurable } from "./support/workspaces.js";

let server;
let node;
beforeEach(async () => {
  server = await startServer();
  node = otherThan((await lead()).node);
});
afterEach(async () => {
  await restore();
  await server.close();
});

/** Each has one file in the storage, and another on its node alone. The storage is left stopped. */
async function halfSent(count) {
  const workspaces = await runningOn(node, server.client, count);
  const sealAll = (file) =>
    Promise.all(workspaces.map((each) => sh(each, `touch ${file}`).then(() => each.snapshot())));
  await sealAll("sent");
  for (const each of workspaces) await untilDurable(each);
  await minio.stop();
  await sealAll("unsent");
  for (const each of workspaces) await each.pause();
  return workspaces;
}

test("a drain waits for the seal of a workspace that was paused before it, and a template is not saved", async () => {
  const [workspace] = await halfSent(1);
  await expect(server.client.templates.save("early", workspace.name)).rejects.toThrow("storage");
  const drain = kubectl("drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=120s");
  expect(await Promise.race([drain, sleep(8000, "waiting")])).toBe("waiting");
  await minio.start();
  await drain;
  await resetIngress();
  expect((await workspace.status()).durable).toBe(true);
});

test("a node comes back with an empty disk: its workspaces have what was durable, and say so", async () => {
  const [workspace, parent] = await halfSent(2);
  const orphan = await parent.fork();
  await parent.delete();
  await nodeNamed(node).kill();
  await output("rm", ["-rf", inState(`${node}/lib/coppice`)]);
  await restore();

  for (const each of [workspace, orphan]) {
    expect(await each.run(["ls"])).toMatchObject({
      stdout: "sent\n",
      notice: expect.stringContaining("came back from"),
    });
    await eventually(async () => expect((await each.status()).recovery).toMatchObject({ node, fork: null }));
  }
  await sleep(2000);
  expect(await server.client.list()).toHaveLength(2);
});
