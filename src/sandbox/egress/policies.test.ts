import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { proxyTo } from "../../../test/support/proxy.js";

const only = (...lists) => ({ allowlists: lists.map((hosts, n) => ({ hosts, remedy: `by list ${n}. Add {host}.` })) });
const echo = () => net.createServer((socket) => socket.pipe(socket));
const site = () => http.createServer((_, response) => response.end("hello"));
const GET = (url, more = "") => `GET ${url} HTTP/1.1\r\nHost: x\r\n${more}\r\n`;

async function say(socket, bytes) {
  socket.write(bytes);
  return `${await once(socket, "data")}`;
}

test("every way out is refused before any look-up, with the remedy, and reported", async () => {
  const { connect, tunnel, forward, asked, traffic } = await proxyTo(site(), only(["api.example"]));
  const reason = "Coppice: other.example:80 is refused by list 0. Add other.example.";
  expect((await tunnel("other.example:80")).head).toContain(`403 ${reason}`);
  expect(await say(connect(), GET("http://other.example/"))).toContain(`403 ${reason}`);
  const upgrade = GET("http://other.example/", "Connection: Upgrade\r\nUpgrade: x\r\n");
  expect(await say(connect(), upgrade)).toContain(`403 ${reason}`);
  expect(await say(await forward("other.example", 80), GET("/"))).toContain(`403 ${reason}`);
  await expect(text(await forward("other.example", 80))).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(asked).toEqual([]);
  const denial = { guest: "guest", host: "other.example", port: 80, verdict: "denied", reason };
  expect(traffic).toMatchObject(Array(5).fill(denial));
});

test.each([
  [[["*.example"]], "a.b.example:22", 200],
  [[["*.api.example"]], "api.example:22", 403],
  [[["api.example:443"]], "api.example:22", 403],
  [[["api.example"]], "93.184.216.34:443", 403],
  [[["93.184.216.34"]], "93.184.216.34:443", 200],
  [[["api.example"], ["other.example"]], "api.example:443", 403],
  [[["inner.example"]], "inner.example:443", 403],
  [[["127.0.0.1:5432"]], "localhost:5432", 200],
  [[[]], "localhost:5432", 403],
])("under %j, %s gets %i", async (lists, target, status) => {
  const env = { COPPICE_EGRESS_ALLOW: "localhost:5432" };
  const { tunnel, traffic } = await proxyTo(echo(), only(...lists), { env });
  expect((await tunnel(target)).head).toContain(`HTTP/1.1 ${status}`);
  expect(traffic.map(({ verdict }) => verdict)).toEqual(status === 403 ? ["denied"] : []);
});

test("a name is looked up only if one port of it is on every list", async () => {
  const lists = only(["*.example", "split.test:1"], ["api.example:443", "typo.example", "split.test:2"]);
  const { proxy, asked, traffic } = await proxyTo(echo(), lists);
  const names = ["API.example.", "typo.example", "leak.example", "split.test"];
  const answers = await Promise.all(names.map((name) => proxy.lookUp("guest", name)));
  expect(answers).toEqual(["known", "unknown", "refused", "refused"]);
  expect(asked).toEqual(["api.example", "typo.example"]);
  expect(traffic[0]).toMatchObject({ port: 0, reason: expect.stringContaining("leak.example is refused by list 1") });
});

test("a connection waits for the opening, and a guest with no policy reaches nothing", async () => {
  const { proxy, tunnel, setPolicy } = await proxyTo(echo(), undefined, { isOpen: false });
  const waiting = tunnel("api.example:1");
  await sleep(50);
  setPolicy({});
  proxy.open(() => {});
  expect((await waiting).head).toContain(" 200 ");
  proxy.release("guest");
  expect((await tunnel("api.example:1")).head).toContain(" 403 ");
});

test("a new policy cuts the tunnels that it forbids, and no others", async () => {
  const { tunnel, setPolicy } = await proxyTo(echo(), {});
  const [kept, cut] = [await tunnel("api.example:1"), await tunnel("other.example:1")];
  setPolicy(only(["api.example"]));
  await expect(text(cut)).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(await say(kept, "alive")).toBe("alive");
});

test("a new policy holds for the next request on a kept connection", async () => {
  const { connect, setPolicy } = await proxyTo(site(), {});
  const socket = connect();
  expect(await say(socket, GET("http://api.example/"))).toContain("hello");
  await sleep(20);
  setPolicy(only([]));
  expect(await say(socket, GET("http://api.example/"))).toContain(" 403 ");
});

test("each byte is reported once, at a flush or at the close", async () => {
  const { proxy, tunnel, traffic } = await proxyTo(echo(), {});
  const socket = await tunnel("api.example:1");
  await say(socket, "12345");
  proxy.flush();
  proxy.flush();
  socket.end("678");
  await vi.waitFor(() =>
    expect(traffic).toMatchObject([
      { host: "api.example", port: 1, verdict: "allowed", connections: 1, sentBytes: 5, receivedBytes: 5 },
      { connections: 0, sentBytes: 3, receivedBytes: 3 },
    ]),
  );
});
