import { expect, onTestFinished, test } from "vitest";
import { startServer as startSingleMachine } from "../support/server.js";
import { nodes, onNode } from "./support/cluster.js";
import { connectOwner, deployed, inPod, lead, pods, restore } from "./support/fleet.js";
import { deleteAllWorkspaces, sh, startServer } from "./support/server.js";

test("a single machine's home, on SQLite, is restored into the fleet, and its workspaces run on each node", async () => {
  const { blobUrl, accessKeyId, secretAccessKey } = deployed().storage;
  const password = { COPPICE_BACKUP_PASSWORD: "a long enough password" };
  const keys = { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey };
  const single = await startSingleMachine({ env: { ...password, ...keys, COPPICE_BLOB_URL: blobUrl } });
  onTestFinished(() => single.close());
  const app = await single.client.create({ name: "app" });
  await sh(app, "mkdir old; touch old/gone; echo first >file");
  await app.snapshot("first");
  await sh(app, "rm -r old; mkdir old; echo second >file");
  const { id } = await single.client.backUp();

  await (await startServer()).close();
  const { name } = await lead();
  const standby = (await pods("api")).find((pod) => pod.name !== name);
  const command = `COPPICE_BACKUP_PASSWORD='${password.COPPICE_BACKUP_PASSWORD}' coppice restore ${id} --keep-credentials`;
  expect(await inPod(standby, command)).toContain("Restored 1 workspace");
  await restore();

  const { client, token } = await connectOwner();
  expect(token).toBe(single.token);
  const [now, then] = [client.workspace("app"), await client.workspace("app").fork("then", { snapshot: "first" })];
  const look = (workspace, node) => onNode(node.name, () => sh(workspace, "cat file; ls old"));
  expect([await look(now, nodes[0]), await look(then, nodes[1])]).toEqual(["second", "first\ngone"]);
  expect((await client.fsck()).findings).toEqual([]);
  await deleteAllWorkspaces(client);
});
