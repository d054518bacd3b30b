import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { buffer, text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { authority, listen } from "../../../test/support/proxy.js";
import { parseAllowList } from "./destination.js";
import { EgressProxy } from "./proxy.js";
import { readUpstreamSettings } from "./upstream.js";

// No test here touches these addresses: the resolver is a table, and the dialler goes to loopback whatever it is given.
const PUBLIC = "93.184.216.34";
const DNS = {
  "site.example": [PUBLIC],
  "other.example": ["93.184.216.35"],
  "inner.example": ["10.0.0.5"],
  "mixed.example": [PUBLIC, "::ffff:169.254.169.254"],
  "self.example": ["93.184.216.99"],
  "dual.example": ["2606:4700::1", PUBLIC],
};

const tcp = (serve) => net.createServer({ allowHalfOpen: true }, serve);
const echo = () => tcp((socket) => socket.pipe(socket));
const reporter = () =>
  http.createServer(async (request, response) => {
    const { method, url, headers } = request;
    response.end(JSON.stringify({ method, url, headers, body: await text(request).catch(String) }));
  });

/** A proxy whose every outward connection ends at `far`. */
async function setUp(far, { env = {}, registries = [], certificates = [], silent = [], to, ...options } = {}) {
  const outside = await listen(far);
  const dialled = [];
  const network = {
    allowed: parseAllowList(env.COPPICE_EGRESS_ALLOW),
    upstream: readUpstreamSettings(env),
    registries,
    certificates,
  };
  const proxy = new EgressProxy(network, authority, {
    resolve: async (name) => DNS[name] ?? Promise.reject(new Error("ENOTFOUND")),
    ownAddresses: () => DNS["self.example"],
    dial(address, port) {
      dialled.push(`${address} ${port}`);
      if (silent.includes(address)) return new net.Socket();
      return net.connect({ host: "127.0.0.1", port: outside.port, allowHalfOpen: true });
    },
    ...options,
  });
  proxy.open(() => {});
  const guest = async (id) => {
    proxy.setPolicy(id, { allowlists: [], secrets: [] });
    const { port, sockets } = await listen(tcp((s) => (to ? proxy.forward(id, s, to) : proxy.accept(id, s))));
    const open = () => net.connect({ host: "127.0.0.1", port, allowHalfOpen: true }).on("error", () => {});
    const request = (path, more) =>
      http.request({ host: "127.0.0.1", port, path, agent: false, ...more }).on("error", () => {});
    return {
      sockets,
      open,
      request,
      /** Sends bytes, half-closes and gives all that comes back. */
      exchange: (bytes) => text(open().end(bytes)),
      async fetch(url, { body, ...more } = {}) {
        const [response] = await once(request(url, more).end(body), "response");
        return Object.assign(response, { text: await text(response) });
      },
      async tunnel(path) {
        const [response, socket, head] = await once(
          request(path, { method: "CONNECT", createConnection: open, agent: undefined }).end(),
          "connect",
        );
        socket.unshift(head);
        return { status: response.statusCode, message: response.statusMessage, socket };
      },
    };
  };
  return { proxy, dialled, outside, guest, ...(await guest("a")) };
}

const emptied = (...sets) => vi.waitFor(() => expect(sets.map((set) => set.size)).toEqual(sets.map(() => 0)));
const GET = (url, more = "") => `GET ${url} HTTP/1.1\r\nHost: x\r\n${more}\r\n`;

describe("the guard", () => {
  test.each([
    ["inner.example", "inner.example resolves to a private address"],
    ["mixed.example", "mixed.example resolves to a link-local address"],
    ["self.example", "self.example resolves to an address of the server's machine"],
    ["App.Localhost.", "app.localhost resolves to a loopback address"],
    ["0x7f.1", "127.0.0.1 is a loopback address"],
    ["[::1]", "::1 is a loopback address"],
  ])("refuses %s with the reason and the cure, and dials nothing", async (host, reason) => {
    const { fetch, tunnel, exchange, dialled } = await setUp(reporter());
    const response = await fetch(`http://${host}:81/`);
    expect(response.statusCode).toBe(403);
    expect(response.statusMessage).toContain(reason);
    expect(response.text).toMatch(/add \S+:81 to COPPICE_EGRESS_ALLOW/);
    expect(await tunnel(`${host}:81`)).toMatchObject({ status: 403, message: response.statusMessage });
    expect(await exchange(GET(`http://${host}:81/`, "Connection: Upgrade\r\nUpgrade: x\r\n"))).toMatch(/^HTTP\S+ 403/);
    expect(dialled).toEqual([]);
  });

  test.each([
    ["a registry", { registries: [{ host: "inner.example", port: 443 }] }],
    ["a listed name", { env: { COPPICE_EGRESS_ALLOW: "inner.example:443" } }],
    ["a name for a listed address", { env: { COPPICE_EGRESS_ALLOW: "10.0.0.5:443" } }],
  ])("allows %s on its own port only", async (_, options) => {
    const { tunnel, dialled } = await setUp(echo(), options);
    expect((await tunnel("inner.example:443")).status).toBe(200);
    expect((await tunnel("inner.example:22")).status).toBe(403);
    expect(dialled).toEqual(["10.0.0.5 443"]);
  });

  test("dials the address that it judged, though the name changes its answer", async () => {
    const answers = [[PUBLIC], ["127.0.0.1"]];
    const { tunnel, dialled } = await setUp(echo(), { resolve: async () => answers.shift(), rememberMs: 0 });
    expect((await tunnel("fickle.example:443")).status).toBe(200);
    expect((await tunnel("fickle.example:443")).status).toBe(403);
    expect(dialled).toEqual([`${PUBLIC} 443`]);
  });

  test("says what went wrong with a bad request, an unknown name and a silent host", async () => {
    const { fetch, tunnel } = await setUp(echo(), { silent: [PUBLIC], connectMs: 20 });
    expect((await fetch("/")).statusCode).toBe(400);
    expect((await tunnel("site.example")).status).toBe(400);
    expect((await fetch("http://typo.example/")).text).toContain("typo.example does not resolve");
    expect((await fetch("http://site.example/")).statusCode).toBe(504);
    expect((await tunnel("site.example:443")).message).toContain("site.example:443 (ETIMEDOUT)");
  });
});

describe("a tunnel", () => {
  test("carries megabytes both ways and leaves no socket behind", async () => {
    const { tunnel, sockets, outside } = await setUp(echo());
    const bytes = randomBytes(8 << 20);
    const { socket } = await tunnel("site.example:443");
    expect((await buffer(socket.end(bytes))).equals(bytes)).toBe(true);
    await emptied(sockets, outside.sockets);
  });

  test("keeps bytes sent early, and answers after the guest's half-close", async () => {
    const { exchange } = await setUp(tcp((s) => s.on("data", (data) => s.once("end", () => s.end(`got ${data}`)))));
    expect(await exchange("CONNECT site.example:22 HTTP/1.1\r\n\r\nearly")).toMatch(/ 200 .*\r\n\r\ngot early$/);
  });

  test("still carries the guest's bytes after the far side's half-close, and outlasts the time to connect", async () => {
    let heard = "";
    const { tunnel } = await setUp(
      tcp((socket) => socket.end().on("data", (data) => (heard += data))),
      { connectMs: 200 },
    );
    const { socket } = await tunnel("site.example:22");
    await once(socket.resume(), "end");
    await sleep(300);
    socket.end("late");
    await vi.waitFor(() => expect(heard).toBe("late"));
  });

  test("passes a reset on as a reset", async () => {
    const { tunnel } = await setUp(tcp((socket) => socket.on("data", () => socket.resetAndDestroy())));
    const { socket } = await tunnel("site.example:443");
    socket.write("x");
    await expect(text(socket)).rejects.toMatchObject({ code: "ECONNRESET" });
  });

  test("takes the next address when the first is silent", async () => {
    const { tunnel, dialled } = await setUp(echo(), { silent: ["2606:4700::1"] });
    expect((await tunnel("dual.example:443")).status).toBe(200);
    expect(dialled).toEqual(["2606:4700::1 443", `${PUBLIC} 443`]);
  });

  test("forwards to an allowed loopback port, never through the upstream, and to no other", async () => {
    const env = { COPPICE_EGRESS_ALLOW: "localhost:5432", all_proxy: "http://10.0.0.1:3128" };
    const allowed = await setUp(echo(), { env, to: { host: "localhost", port: 5432 } });
    expect(await allowed.exchange("hello")).toBe("hello");
    const other = await setUp(echo(), { env, to: { host: "localhost", port: 22 } });
    await expect(text(other.open())).rejects.toMatchObject({ code: "ECONNRESET" });
    expect([...allowed.dialled, ...other.dialled]).toEqual(["127.0.0.1 5432"]);
  });
});

describe("a plain request", () => {
  test("arrives with its own path and body, the judged host, and no header meant for the proxy", async () => {
    const { fetch } = await setUp(reporter());
    const headers = { Host: "x", "Proxy-Authorization": "x", Connection: "x-hop", "X-Hop": "1", Authorization: "own" };
    const response = await fetch("http://site.example/a/../%2f?q='", { method: "PUT", headers, body: "hi" });
    expect(JSON.parse(response.text)).toEqual({
      method: "PUT",
      url: "/a/../%2f?q='",
      headers: { host: "site.example", authorization: "own", "content-length": "2", connection: "keep-alive" },
      body: "hi",
    });
  });

  test("is answered in order when pipelined, over one onward connection for each host", async () => {
    const { exchange, dialled } = await setUp(http.createServer(({ url }, response) => response.end(`<${url}>`)));
    const urls = ["site.example/1", "site.example/2", "inner.example/3", "other.example/4", "other.example/5"];
    const answers = await exchange(urls.map((url) => GET(`http://${url}`)).join(""));
    expect(answers.match(/<.*?>| 403 /g)).toEqual(["</1>", "</2>", " 403 ", "</4>", "</5>"]);
    expect(dialled).toEqual([`${PUBLIC} 80`, "93.184.216.35 80"]);
  });

  test("streams both ways at once", async () => {
    const { request } = await setUp(http.createServer((request, response) => request.pipe(response)));
    const sent = request("http://site.example/", { method: "POST" });
    sent.write("one");
    const [response] = await once(sent, "response");
    await once(response, "readable");
    sent.end("two");
    expect(await text(response)).toBe("onetwo");
  });

  test("is not read from the far side faster than the guest takes it", async () => {
    let written = 0;
    const endless = http.createServer(async (_, response) => {
      for (; written < 256; written++) if (!response.write(Buffer.alloc(1 << 20))) await once(response, "drain");
    });
    const { open } = await setUp(endless);
    open().write(GET("http://site.example/"));
    await vi.waitFor(() => expect(written).toBeGreaterThan(0));
    await sleep(500);
    expect(written).toBeLessThan(64);
  });

  test.each([
    ["chunked", (body) => `Transfer-Encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`],
    ["hop-by-hop", (body) => `Connection: content-length\r\nContent-Length: ${body.length}\r\n\r\n${body}`],
    ["late", (body) => `${"a:\r\n".repeat(2100)}Content-Length: ${body.length}\r\n\r\n${body}`],
    ["h2c", (body) => `Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: ${body.length}\r\n\r\n${body}`],
  ])("keeps a body with %s framing a body", async (_, frame) => {
    const { exchange } = await setUp(reporter());
    const hidden = GET("http://inner.example/");
    const answer = await exchange(`GET http://site.example/ HTTP/1.1\r\n${frame(hidden)}`);
    expect(answer).toContain(`"body":${JSON.stringify(hidden)}`);
  });

  test.each(["Content-Length: 9\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"])(
    "fails when the download is cut: %j",
    async (rest) => {
      const { fetch } = await setUp(
        tcp((socket) => socket.once("data", () => socket.end(`HTTP/1.1 200 OK\r\n${rest}`))),
      );
      await expect(fetch("http://site.example/")).rejects.toMatchObject({ code: "ECONNRESET" });
    },
  );

  test.each([
    "",
    "nonsense\r\n\r\n",
    "HTTP/1.1 000 Odd\r\n\r\n",
    "HTTP/1.1 200 \x01\r\n\r\n",
    "HTTP/1.1 101 X\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n",
  ])("gets a 502 for the answer %j", async (answer) => {
    const { fetch } = await setUp(tcp((socket) => socket.once("data", () => socket.end(answer))));
    expect((await fetch("http://site.example/")).statusCode).toBe(502);
  });

  test("is sent again when the far side drops a reused connection", async () => {
    const oneEach = tcp((socket) =>
      socket.once("data", () => {
        socket.once("data", () => socket.destroy()).write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
      }),
    );
    const { exchange } = await setUp(oneEach);
    expect((await exchange(GET("http://site.example/").repeat(2))).match(/ 200 /g)).toHaveLength(2);
  });

  test("gets an answer that comes before its upload ends, and the connection goes on", async () => {
    const { exchange } = await setUp(http.createServer((_, response) => response.writeHead(413).end()));
    const upload = `PUT http://site.example/ HTTP/1.1\r\nContent-Length: ${4 << 20}\r\n\r\n${"x".repeat(4 << 20)}`;
    expect((await exchange(upload + GET("http://site.example/"))).match(/ 413 /g)).toHaveLength(2);
  });

  test("ends at the far side when the guest stops waiting", async () => {
    const never = http.createServer();
    const { open, sockets, outside } = await setUp(never);
    const socket = open();
    socket.write(GET("http://site.example/"));
    await once(never, "request");
    socket.destroy();
    await emptied(sockets, outside.sockets);
  });

  test("upgrades to a WebSocket, or gets the far side's refusal", async () => {
    const server = http.createServer();
    new WebSocketServer({ server, path: "/ws" }).on("connection", (ws) => {
      ws.on("message", (data) => ws.send(`got ${data}`)).send("first");
    });
    const { open, exchange } = await setUp(server);
    const finishRequest = (request) => Object.assign(request, { path: "http://site.example/ws" }).end();
    const ws = new WebSocket("ws://site.example/ws", { createConnection: open, finishRequest });
    expect(`${await once(ws, "message")}`).toContain("first");
    ws.send("hi");
    expect(`${await once(ws, "message")}`).toContain("got hi");
    ws.terminate();
    const refused = await exchange(GET("http://site.example/no", "Connection: Upgrade\r\nUpgrade: websocket\r\n"));
    expect(refused).toMatch(/^HTTP\/1.1 400 .*\r\n\r\nMissing or invalid/s);
  });
});

describe("behind an upstream proxy", () => {
  const env = { all_proxy: "http://me:hunter2@10.0.0.1:3128" };
  const signIn = `Basic ${btoa("me:hunter2")}`;
  const tunnelling = (server) =>
    server.on("connect", ({ url, headers }, socket) => {
      socket.write(`HTTP/1.1 200 OK\r\nX-Upstream: 1\r\n\r\n${url} ${headers["proxy-authorization"]} `);
      socket.pipe(socket);
    });

  test("requests and tunnels go to it by name, with its credentials", async () => {
    const { fetch, tunnel, dialled } = await setUp(tunnelling(reporter()), { env });
    expect(JSON.parse((await fetch("http://site.example:81/x")).text)).toMatchObject({
      url: "http://site.example:81/x",
      headers: { "proxy-authorization": signIn },
    });
    expect(await text((await tunnel("site.example:443")).socket.end("hi"))).toBe(`site.example:443 ${signIn} hi`);
    expect(dialled).toEqual(["10.0.0.1 3128", "10.0.0.1 3128"]);
  });

  test("no_proxy and a registry's own setting choose another way, which gets no credentials", async () => {
    const registries = [{ host: "inner.example", port: 80, via: { protocol: "http", host: "10.0.0.2", port: 3142 } }];
    const { fetch, dialled } = await setUp(reporter(), { env: { ...env, no_proxy: "site.example" }, registries });
    for (const host of ["site", "inner"]) expect((await fetch(`http://${host}.example/`)).text).not.toContain("Basic");
    expect(dialled).toEqual([`${PUBLIC} 80`, "10.0.0.2 3142"]);
  });

  test("the guard still holds, and only an outside name that does not resolve is left to the upstream", async () => {
    const { tunnel, dialled } = await setUp(tunnelling(reporter()), { env });
    for (const host of ["inner.example", "10.0.0.1", "localhost", "wiki", "db.internal"]) {
      expect((await tunnel(`${host}:3128`)).status, host).toBe(403);
    }
    expect(dialled).toEqual([]);
    expect((await tunnel("unknown.example:443")).status).toBe(200);
  });

  test.each(["407 Who\r\nProxy-Authenticate: Basic", "503 No\r\nX-Squid-Error: ERR_DNS_FAIL 0"])(
    "its answer %j neither prompts nor shows the credentials",
    async (head) => {
      const quoting = tcp((socket) => socket.once("data", (asked) => socket.end(`HTTP/1.1 ${head}\r\n\r\n${asked}`)));
      const { exchange, sockets, outside } = await setUp(quoting, { env });
      for (const line of ["GET http://site.example/", "CONNECT site.example:443", "TRACE http://site.example/"]) {
        const answer = await exchange(`${line} HTTP/1.1\r\n\r\n`);
        expect(answer).toMatch(/^HTTP\/1.1 (502|405) Coppice/);
        expect(answer).not.toMatch(/Basic|hunter2|10\.0\.0\.1/);
      }
      await emptied(sockets, outside.sockets);
    },
  );

  test("one that never answers gives a time-out, and is hung up on", async () => {
    const mute = tcp((socket) => socket.resume().on("end", () => socket.end()));
    const { tunnel, outside } = await setUp(mute, { env, connectMs: 50 });
    expect((await tunnel("site.example:443")).status).toBe(504);
    await emptied(outside.sockets);
  });

  test("one that speaks TLS is used only if the host trusts its certificate", async () => {
    const options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=inner.example";
    const pem = execFileSync("openssl", ["req", ...options.split(" ")], { encoding: "utf8", stdio: "pipe" });
    const secure = () =>
      tunnelling(https.createServer({ key: pem, cert: pem, allowHalfOpen: true }, (q, r) => r.end(q.url)));
    const trusting = await setUp(secure(), { env: { all_proxy: "https://inner.example" }, certificates: [pem] });
    expect(await text((await trusting.tunnel("site.example:443")).socket.end("hi"))).toMatch(/^site.* hi$/);
    expect((await trusting.fetch("http://site.example/")).text).toBe("http://site.example/");
    await emptied(trusting.outside.sockets);
    const misnamed = await setUp(secure(), { env: { all_proxy: "https://other.example" }, certificates: [pem] });
    expect((await misnamed.tunnel("site.example:443")).message).toContain("ERR_TLS_CERT_ALTNAME_INVALID");
  });

  test.each([
    ["socks5", Buffer.from([1, 93, 184, 216, 34, 0, 80])],
    ["socks5h", Buffer.from("\x03\x0csite.example\x00\x50")],
  ])("one that speaks %s carries requests and tunnels", async (protocol, destination) => {
    const asked = [];
    const answer = "HTTP/1.1 200 OK\r\n\r\nhello";
    const socks = tcp(async (socket) => {
      await once(socket, "data");
      socket.write(Buffer.from([5, 0]));
      asked.push((await once(socket, "data"))[0].subarray(3));
      socket.write(`\x05\0\0\x01\0\0\0\0\0\0${asked.length === 1 ? "banner " : ""}`);
      socket.once("data", () => socket.end(answer));
    });
    const { fetch, tunnel } = await setUp(socks, { env: { all_proxy: `${protocol}://10.0.0.1` } });
    expect(await text((await tunnel("site.example:80")).socket.end("x"))).toBe(`banner ${answer}`);
    expect((await fetch("http://site.example/")).text).toBe("hello");
    expect(asked).toEqual([destination, destination]);
  });
});

describe("a hostile guest", () => {
  test("runs out of its own connections only, and a release closes only its own", async () => {
    const { proxy, guest, tunnel, sockets, outside } = await setUp(echo(), { connectionsPerGuest: 2, connections: 2 });
    const statuses = [];
    for (let count = 0; count < 3; count++) statuses.push((await tunnel("site.example:1")).status);
    expect(statuses).toEqual([200, 200, 503]);
    const neighbour = await (await guest("b")).tunnel("site.example:1");
    proxy.release("a");
    await emptied(sockets);
    expect(await text(neighbour.socket.end("alive"))).toBe("alive");
    await emptied(outside.sockets);
    expect((await tunnel("site.example:1")).status).toBe(403);
    proxy.setPolicy("a", { allowlists: [], secrets: [] });
    expect((await tunnel("site.example:1")).status).toBe(200);
  });

  test("gets no more than its guaranteed share once the total is used", async () => {
    const { tunnel } = await setUp(echo(), { connections: 1 });
    for (let count = 0; count < 16; count++) expect((await tunnel("site.example:1")).status).toBe(200);
    expect((await tunnel("site.example:1")).status).toBe(503);
  });

  test("is cut off for huge headers or an endless pipeline", async () => {
    const { open, sockets, dialled } = await setUp(reporter());
    const huge = open();
    huge.write(GET("http://site.example/", `X: ${"x".repeat(32_768)}\r\n`));
    expect(`${await once(huge, "data")}`).toMatch(/^HTTP\/1.1 431/);
    const flood = open();
    flood.write(GET("http://site.example/").repeat(1000));
    expect(await text(flood).catch(() => "")).toBe("");
    await emptied(sockets);
    expect(dialled).toEqual([]);
  });

  test("cannot crash the proxy or leak a connection with garbage and sudden closes", async () => {
    const { open, fetch, sockets, outside } = await setUp(reporter(), { connectionsPerGuest: 32 });
    const piece = fc.oneof(
      fc.constantFrom(
        GET("http://site.example/"),
        GET("http://inner.example/"),
        GET("http://site.example/", "Connection: Upgrade\r\nUpgrade: x\r\n"),
        GET("http://site.example/", "Expect: 100-continue\r\nContent-Length: 5\r\n"),
        GET("http://site.example/", "Expect: other\r\n"),
        GET("http://site.example/\xff", "Connection: close\r\n"),
        "HEAD http://site.example/ HTTP/1.0\r\n\r\n",
        "POST http://site.example/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
        "CONNECT site.example:443 HTTP/1.1\r\n\r\n",
      ),
      fc.string({ unit: "binary-ascii" }),
    );
    const scripts = fc.sample(
      fc.tuple(
        fc.array(fc.tuple(piece, fc.nat(3)), { maxLength: 4 }),
        fc.constantFrom("end", "destroy", "resetAndDestroy"),
      ),
      { seed: 7, numRuns: 300 },
    );
    for (const [pieces, close] of scripts) {
      const socket = open().resume();
      await once(socket, "connect");
      for (const [bytes, pause] of pieces) {
        socket.write(bytes);
        if (pause) await sleep(pause);
      }
      socket[close]();
    }
    await emptied(sockets, outside.sockets);
    expect((await fetch("http://site.example/")).statusCode).toBe(200);
  }, 30_000);
});
