import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { freePort, makeCertificate } from "../../../test/support/certificates.js";
import { Relay } from "./relay.js";
import { Switchboard } from "./switchboard.js";

test("bytes sent before there is a lead arrive whole, and are answered after the client has ended its side", async () => {
  const dir = mkdtempSync(join(tmpdir(), "coppice-relay-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const { pem, key } = makeCertificate(dir, ["coppice-api"]);
  const relay = new Relay({ cert: pem, key: readFileSync(key, "utf8") });
  const place = { host: "127.0.0.1", port: await freePort() };
  let seen;
  const echoAtEnd = (socket) => {
    seen = [socket.remoteAddress, socket.encrypted];
    const chunks = [];
    socket.on("data", (chunk) => chunks.push(chunk)).on("end", () => socket.end(Buffer.concat(chunks)));
  };
  await relay.listen(place, async () => true, echoAtEnd);
  const board = new Switchboard({ relay, log: console, leadWaitMs: 30_000, arrivalMs: 30_000 });
  const door = createServer({ allowHalfOpen: true }, (socket) => board.accept(socket, false)).listen(0, "127.0.0.1");
  onTestFinished(() => void door.close());
  await once(door, "listening");

  const sent = randomBytes(8 * 2 ** 20);
  const client = connect({ port: door.address().port, host: "127.0.0.1", localAddress: "127.0.0.3" }).end(sent);
  const [accepted] = await once(door, "connection");
  await once(accepted, "pause");
  board.follow({ epoch: 1, place });
  expect((await buffer(client)).equals(sent)).toBe(true);
  expect(seen).toEqual(["127.0.0.3", false]);
  await expect.poll(() => accepted.closed).toBe(true);
});
