import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { addUser, clientWith } from "./support/accounts.js";
import { eventually, sh, startServer } from "./support/server.js";

const ports = { digest: 5001, greeting: 5002, flood: 5003, deaf: 5004, reset: 5005, echo: 5006 };
const source = `
const fs = require("fs");
const serve = (port, accept) =>
  require("net").createServer({ allowHalfOpen: true }, (socket) => accept(socket.on("error", () => {}))).listen(port, "127.0.0.1");
serve(${ports.digest}, (socket) => {
  const hash = require("crypto").createHash("sha256");
  socket.on("data", (data) => hash.update(data)).on("end", () => socket.end(hash.digest("hex")));
});
serve(${ports.greeting}, (socket) => socket.end("hello").pipe(fs.createWriteStream("/tmp/heard")));
serve(${ports.flood}, (socket) => {
  let sent = 0;
  const more = () => socket.write(Buffer.alloc(1 << 20), (error) => error || (fs.writeFileSync("/tmp/sent", String(++sent)), more()));
  more();
});
serve(${ports.deaf}, (socket) => socket.pause());
serve(${ports.reset}, (socket) => socket.once("data", () => socket.resetAndDestroy()));
serve(${ports.echo}, (socket) => socket.pipe(socket));`;

let server;
let app;
beforeAll(async () => {
  server = await startServer();
  app = await server.client.create({ name: "db" });
  await app.services.set({ name: "db", argv: ["node", "-e", source], port: ports.echo });
  await eventually(async () => expect((await app.checkPort(ports.echo)).listening).toBe(true));
});
afterAll(() => server?.close());

async function open(port, { client = server.client, onError = undefined } = {}) {
  const forward = await client.forward("db", port, { localPort: 0, onError });
  onTestFinished(() => forward.close());
  const socket = connect({ host: forward.host, port: forward.localPort, allowHalfOpen: true }).on("error", () => {});
  return { forward, socket };
}

/** The count, once it has stopped growing. */
async function whenStill(count) {
  for (let [before, now] = [0, 0]; ; before = now) {
    await sleep(200);
    now = await count();
    if (now > 0 && now === before) return now;
  }
}

test("bytes arrive whole, and an answer comes after the client has ended its side", async () => {
  const bytes = randomBytes(8_000_000);
  const { socket } = await open(ports.digest);
  expect(await text(socket.end(bytes))).toBe(createHash("sha256").update(bytes).digest("hex"));
});

test("a server that speaks first and ends its side still hears the client", async () => {
  const { socket } = await open(ports.greeting);
  const [[said]] = await Promise.all([once(socket, "data"), once(socket, "end")]);
  expect(String(said)).toBe("hello");
  await once(socket.end("goodbye"), "close");
  await eventually(async () => expect(await sh(app, "cat /tmp/heard")).toBe("goodbye"));
});

test("a reader that does not read holds the writer up, in each direction", async () => {
  const [{ socket: down }, { socket: up }] = [await open(ports.flood), await open(ports.deaf)];
  let written = 0;
  const more = () => up.write(Buffer.alloc(1 << 20), (error) => error || (++written < 200 && more()));
  more();
  const sent = async () => Number(await sh(app, "cat /tmp/sent || true"));
  const stalled = await Promise.all([whenStill(sent), whenStill(() => written)]);
  // In MiB: what the kernel's buffers on the way can hold.
  expect(Math.max(...stalled)).toBeLessThan(100);
  down.resume();
  await eventually(async () => expect(await sent()).toBeGreaterThan(stalled[0]));
});

test("a connection that breaks is reset, and one to a silent port says why", async () => {
  const { socket } = await open(ports.reset);
  socket.write("x");
  await expect(text(socket)).rejects.toMatchObject({ code: "ECONNRESET" });
  const errors = [];
  const silent = await open(5999, { onError: (error) => errors.push(error.code) });
  await expect(text(silent.socket)).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(errors).toEqual(["nothing_listening"]);
});

test("the workspace's proxy, a viewer and another account are refused, and wake nothing", async () => {
  const proxyPort = Number(await sh(app, "echo $http_proxy | sed 's/.*://'"));
  const viewer = clientWith(server, (await server.client.keys.create({ role: "viewer" })).key);
  const { client: other } = await addUser(server, "other");
  await app.pause();
  await expect(open(proxyPort)).rejects.toMatchObject({ code: "invalid_port" });
  await expect(open(ports.echo, { client: viewer })).rejects.toMatchObject({ code: "not_authorized" });
  await expect(open(ports.echo, { client: other })).rejects.toMatchObject({ code: "workspace_not_found" });
  expect((await app.status()).state).toBe("paused");
});

test("revoking the key ends its forward and cuts the connections", async () => {
  const { key, key_id } = await server.client.keys.create({ role: "collaborator" });
  const { forward, socket } = await open(ports.echo, { client: clientWith(server, key) });
  socket.write("ping");
  expect(String((await once(socket, "data"))[0])).toBe("ping");
  await Promise.all([once(socket, "error"), server.client.keys.revoke(key_id)]);
  expect((await forward.ended).message).toContain("revoked");
});

test("`coppice forward` prints its address, wakes the workspace for a connection, and ends at Ctrl-C", async () => {
  await app.pause();
  const cli = server.spawn(["forward", "db", String(ports.echo), "--local-port", "0"]);
  onTestFinished(() => void cli.kill());
  const [address] = await once(createInterface(cli.stdout), "line");
  const [host, port] = address.split(":");
  expect([host, (await app.status()).state]).toEqual(["127.0.0.1", "paused"]);
  expect(await text(connect({ host, port }).end("ping"))).toBe("ping");
  await expect(server.client.forward("db", ports.echo, { localPort: Number(port) })).rejects.toThrow(
    "another program has that port",
  );
  cli.kill("SIGINT");
  expect(await once(cli, "exit")).toEqual([0, null]);
});
