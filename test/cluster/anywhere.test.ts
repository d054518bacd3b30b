import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createReadStream, mkdirSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openSocket } from "../support/gateway.js";
import { openSocket as openLinkSocket, serveApp } from "../support/link-app.js";
import { busyboxLayer } from "../support/oci-layers.js";
import { ociArchive, writeLayout } from "../support/oci-layout.js";
import { visit } from "../support/rest.js";
import { bridge, inState, nodes, onNode, otherThan, ports } from "./support/cluster.js";
import { inPod, pods, replicas, sql } from "./support/fleet.js";
import { eventually, sh, startServer } from "./support/server.js";
import { nodeOf, runningOn, untilDurable } from "./support/workspaces.js";

let server;
const apiHost = `${bridge}:${ports.outside[0]}`;
const secret = `value-${randomBytes(12).toString("hex")}`;
const [cert, key] = ["pem", "key"].map((kind) => readFileSync(inState(`outside.${kind}`)));
const api = createServer({ cert, key }, ({ headers }, response) =>
  response.end(headers["x-key"] === secret ? "welcome" : "who?"),
);
beforeAll(async () => {
  await once(api.listen(ports.outside[0], bridge), "listening");
  server = await startServer();
  await server.client.secrets.add({ name: "KEY", value: secret, hosts: [apiHost] });
});
afterAll(async () => {
  api.close();
  await server.client.secrets.remove("KEY");
  await server.close();
});

const pairs = nodes.flatMap((from) => nodes.map((to) => [from.name, to.name]));

describe.for(pairs)("from the replica on %s to %s", ([from, to]) => {
  let replica;
  let app;
  beforeAll(async () => {
    replica = { ...(await replicas()).find(({ node }) => node === from), token: server.token };
    [app] = await runningOn(to, replica.client, 1, { secrets: ["KEY"] });
  });
  afterAll(() => app.pause());

  test("commands, input and files", async () => {
    const bytes = randomBytes(5_000_000);
    await app.files.write("/data", bytes);
    expect((await buffer(app.files.download("/data"))).equals(bytes)).toBe(true);
    const script = "cmp - /data && echo same >&2; exit 4";
    expect(await app.run(["sh", "-c", script], { stdin: bytes })).toMatchObject({ exit_code: 4, stderr: "same\n" });
  });

  test("a terminal", async () => {
    const socket = await openSocket(replica, `/ws/terminal?workspace=${app.name}`);
    await eventually(() => expect(socket.frames.join("")).toMatch(/# $/));
    socket.send(JSON.stringify({ type: "resize", cols: 132, rows: 43 }));
    socket.send("stty size; exit 7\r");
    expect((await socket.closed).map(String)).toEqual(["1000", '{"exit_code":7,"signal":null}']);
    expect(socket.frames.join("")).toContain("43 132");
  });

  test("a link, with its WebSockets", async () => {
    const headers = { "x-coppice-token": server.token, host: new URL(await serveApp(app)).host };
    const { body } = await visit(`${replica.url}/echo`, { method: "POST", headers, body: Buffer.alloc(2_000_000) });
    expect(JSON.parse(body)).toMatchObject({ url: "/echo", size: 2_000_000 });
    const socket = openLinkSocket(replica.url, headers);
    expect(String((await once(socket, "message"))[0])).toBe("hello");
    socket.terminate();
  });

  test("the broker, and a busy fork that uses it on the other node", async () => {
    const ask = `echo "$KEY" | grep -qvF ${secret.slice(0, 12)}; curl -sf -H "X-Key: $KEY" https://${apiHost}`;
    expect(await sh(app, ask)).toBe("welcome");
    const fork = await app.fork();
    expect(await onNode(otherThan(to), () => sh(fork, `${ask}; wc -c </data`))).toBe("welcome5000000");
    expect(await nodeOf(fork)).toBe(otherThan(to));
    await fork.delete();
  });
});

test("no node's disk has the secret", async () => {
  const search = `grep -rlsF -D skip ${secret} "$COPPICE_HOME" --exclude-dir=usr || true`;
  for (const agent of await pods("agent")) expect(await inPod(agent, search)).toBe("");
});

test("a running workspace is captured to the storage without being asked, and is not disturbed", async () => {
  const workspace = await server.client.create();
  const job = await workspace.start(["sh", "-c", "head -c 10M /dev/urandom >large; echo written >file; sleep 300"]);
  await eventually(async () => expect((await workspace.snapshots())[0].cause).toBe("backup"), 30_000);
  await untilDurable(workspace);
  const { own_bytes, shared_bytes } = (await server.client.diskUsage()).workspaces.find(
    (each) => each.workspace.id === workspace.id,
  );
  expect(Math.round((own_bytes + shared_bytes) / 2 ** 20), "neither a capture nor the base image counts").toBe(10);
  const fork = await workspace.fork(undefined, { snapshot: (await workspace.snapshots())[0].id });
  expect(await onNode(otherThan(await nodeOf(workspace)), () => sh(fork, "cat file"))).toBe("written");
  expect((await job.cancel()).outcome).toMatchObject({ ended_by: "cancel" });
  await eventually(async () => expect(await sql(`select * from stored where name = '${job.id}'`)).toHaveLength(1));
  await fork.delete();
  await workspace.pause();
  await eventually(async () => expect((await workspace.snapshots()).map(({ cause }) => cause)).toEqual(["pause"]));
});

test("an imported image and a template of it run on each node, and `host` is a pinned image too", async () => {
  const layout = join(server.dir, "layout");
  mkdirSync(layout);
  writeLayout(layout, { layers: [busyboxLayer()] });
  ociArchive(layout, `${layout}.tar`);
  await server.client.images.import(createReadStream(`${layout}.tar`), "tiny");
  const first = await server.client.create({ image: "tiny" });
  await sh(first, "echo prepared >/file");
  await server.client.templates.save("ready", first.name);
  for (const { name } of nodes) {
    const [workspace] = await runningOn(name, server.client, 1, { template: "ready" });
    expect(await sh(workspace, "test ! -e /usr/bin/git; cat /file")).toBe("prepared");
    await workspace.delete();
  }
  await first.delete();
  await server.client.templates.remove("ready");
  await server.client.images.remove("tiny");
  const started = await sql("select image_layer from workspaces where fencing_token > 0 and deleted_at_ms is null");
  expect(new Set(started.map(({ image_layer }) => typeof image_layer))).toEqual(new Set(["string"]));
});
