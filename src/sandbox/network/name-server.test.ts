import { once } from "node:events";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { objectionTo } from "../egress/addresses.js";
import { replyTo } from "./dns-message.js";
import { NameServer } from "./name-server.js";
import { isStandIn, MAX_NAMES, StandIns } from "./stand-ins.js";

function namesFile() {
  const dir = mkdtempSync(join(tmpdir(), "coppice-names-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return join(dir, "names");
}

const header = Buffer.of(0, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0);
const query = (labels) =>
  Buffer.concat([
    header,
    ...labels.map((label) => Buffer.from([label.length, ...Buffer.from(label)])),
    Buffer.of(0, 0, 1, 0, 1),
  ]);

test("a damaged question gets a short reply, and only a plain name is looked up", async () => {
  const label = fc.oneof(fc.stringMatching(/^[a-zA-Z]{1,70}$/), fc.string());
  const damage = fc.array(fc.tuple(fc.nat(40), fc.nat(255)), { maxLength: 2 });
  const asked = [];
  const find = async (name) => asked.push(name) && { address: "29.128.0.1" };
  const property = fc.asyncProperty(fc.array(label), damage, fc.nat(600), async (labels, changes, length) => {
    const bytes = query(labels).subarray(0, length);
    for (const [at, value] of changes) bytes[at] = value;
    const reply = await replyTo(bytes, find);
    expect(reply === undefined).toBe(bytes.length < 12 || bytes[2] > 127);
    expect(reply?.length ?? 0).toBeLessThanOrEqual(12 + 255 + 4 + 16);
  });
  await fc.assert(property, { seed: 5, numRuns: 3000 });
  expect(asked.length).toBeGreaterThan(50);
  for (const name of asked) expect(name).toMatch(/^(?=.{1,253}$)[a-z\d_-]{1,63}(\.[a-z\d_-]{1,63})*$/);
});

test("questions over TCP are answered in order, however they are cut, and an address is no name", async () => {
  const asked = [];
  const names = new NameServer(new StandIns(namesFile()), async (name) => {
    asked.push(name);
    if (name === "broken") throw new Error("no resolver");
    return name;
  });
  const server = createServer({ allowHalfOpen: true }, (socket) => names.accept(socket));
  onTestFinished(() => server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const questions = ["known", "refused", "unknown", "broken", "0x7f.1", "10.0.0.1"].map((name) =>
    query(name.split(".")),
  );
  const socket = connect(server.address().port, "127.0.0.1").setNoDelay();
  for (const byte of Buffer.concat(questions.flatMap((bytes) => [Buffer.of(0, bytes.length), bytes]))) {
    await new Promise((done) => socket.write(Buffer.of(byte), () => setImmediate(done)));
  }
  const codes = [];
  for (let rest = await buffer(socket.end()); rest.length > 0; rest = rest.subarray(2 + rest.readUInt16BE())) {
    codes.push(rest[5] & 15);
  }
  expect(codes).toEqual([0, 3, 3, 2, 3, 3]);
  expect(asked).toEqual(["known", "refused", "unknown", "broken"]);
});

test("a stand-in looks public, has one name, and keeps it when the table is full or read again", () => {
  const file = namesFile();
  appendFileSync(file, "<cut-sh");
  const first = new StandIns(file);
  const names = Array.from({ length: MAX_NAMES }, (_, index) => `host${index}.test`);
  const addresses = names.map((name) => first.addressOf(name));
  expect(addresses.filter((address) => !isStandIn(address))).toEqual([]);
  expect(objectionTo(addresses[0], [])).toBeUndefined();
  for (const table of [first, new StandIns(file)]) {
    expect(table.addressOf("one-more.test")).toBeUndefined();
    expect(table.addressOf(names[9])).toBe(addresses[9]);
    expect(addresses.map((address) => table.nameAt(address))).toEqual(names);
  }
});
