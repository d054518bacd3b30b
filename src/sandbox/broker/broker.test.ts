import { once } from "node:events";
import { statSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import tls from "node:tls";
import zlib from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import {
  authority,
  brokerCaFile,
  directory,
  identity,
  listen,
  outsideCa,
  proxyTo,
} from "../../../test/support/proxy.js";
import { Authority } from "./authority.js";

const VALUE = 'sk-re/al+"$&~~~>?value';
const HELD = "coppice-placeholder_1";
const BEARER = ["-H", `Authorization: Bearer ${HELD}`];
const secret = (more = {}) => ({
  ...{ name: "KEY", placeholder: HELD, value: () => VALUE, hosts: ["api.example"], methods: [], paths: [] },
  ...more,
});

async function setUp(answer = (_request, response) => response.end("ok"), more = {}, { plain, env } = {}) {
  const seen = [];
  const serve = (request, response) => {
    seen.push({ url: request.url, ...request.headers });
    answer(request, response);
  };
  const server = plain ? http.createServer(serve) : https.createServer(identity, serve);
  const parts = await proxyTo(server, { secrets: [secret(more)] }, { env });
  const secure = async (target = "api.example:443", ca = authority.certificate) => {
    const socket = tls.connect({ socket: await parts.tunnel(target), servername: target.split(":")[0], ca });
    await once(socket, "secureConnect");
    return socket.on("error", () => {});
  };
  /** Requests on one kept connection. */
  const client = async () => {
    const socket = await secure();
    const agent = Object.assign(new http.Agent({ keepAlive: true, maxSockets: 1 }), { createConnection: () => socket });
    const start = (path, options) => http.request({ agent, path, headers: { "x-key": HELD }, ...options });
    const get = async (path = "/", options = {}) => (await once(start(path, options).end(), "response"))[0];
    return { start, get };
  };
  return { ...parts, server, seen, secure, client };
}

describe("a request", () => {
  test("gets the value in any header and in either half of Basic, and the use is reported", async () => {
    const { curl, seen, traffic, sockets, outside } = await setUp();
    expect(await curl(...BEARER, "-H", `X-Key: ${HELD},${HELD}`, `https://api.example/${HELD}`)).toBe("ok");
    await curl("-u", `me:${HELD}`, "https://api.example/");
    await curl("-u", `${HELD}:`, "https://api.example/");
    expect(seen).toMatchObject([
      { url: `/${HELD}`, authorization: `Bearer ${VALUE}`, "x-key": `${VALUE},${VALUE}` },
      { authorization: `Basic ${btoa(`me:${VALUE}`)}` },
      { authorization: `Basic ${btoa(`${VALUE}:`)}` },
    ]);
    await vi.waitFor(() => expect([sockets.size, outside.sockets.size, traffic.length]).toEqual([0, 0, 3]));
    expect(traffic[0]).toMatchObject({ host: "api.example", port: 443, connections: 1, secrets: ["KEY"] });
    expect(Math.min(traffic[0].sentBytes, traffic[0].receivedBytes)).toBeGreaterThan(200);
  });

  test.each(["api.example", "93.184.216.34"])("to %s satisfies git and strict Python", async (host) => {
    const { run, seen } = await setUp(undefined, { hosts: [host] });
    const script = `import ssl, urllib.request as u
c = ssl.create_default_context(cafile="${brokerCaFile}"); c.verify_flags |= ssl.VERIFY_X509_STRICT
print(u.urlopen(u.Request("https://${host}/", headers={"X-Key": "${HELD}"}), context=c).read().decode())`;
    expect(await run("python3", ["-c", script])).toBe("ok\n");
    const args = ["-c", `http.extraHeader=X-Key: ${HELD}`, "ls-remote", `https://${host}/r`];
    await run("git", args, { GIT_SSL_CAINFO: brokerCaFile });
    expect(seen.slice(0, 2)).toMatchObject([
      { "x-key": VALUE },
      { "x-key": VALUE, url: expect.stringContaining("/r/info") },
    ]);
  });

  test("through a loopback forward works under either spelling, with TLS or without", async () => {
    for (const [plain, named, allowed, dialled] of [
      [false, "localhost", "127.0.0.1", "127.0.0.1"],
      [false, "127.0.0.1", "localhost", "localhost"],
      [true, "localhost", "127.0.0.1", "localhost"],
    ]) {
      const env = { COPPICE_EGRESS_ALLOW: `${allowed}:8443` };
      const { curl, seen, forwardPort } = await setUp(undefined, { hosts: [`${named}:8443`] }, { plain, env });
      const url = `${plain ? "http" : "https"}://${dialled}:${await forwardPort(allowed, 8443)}/`;
      expect(await curl("--noproxy", "*", ...BEARER, url)).toBe("ok");
      expect(seen).toMatchObject([{ host: `${dialled}:8443`, authorization: `Bearer ${VALUE}` }]);
    }
  });

  test("over plain HTTP beyond loopback keeps the placeholder, and its answer is scrubbed", async () => {
    const { curl, seen } = await setUp((_, r) => r.end(VALUE), { hosts: ["api.example:80"] }, { plain: true });
    expect(await curl(...BEARER, "http://api.example/")).toBe(HELD);
    expect(await curl(...BEARER, "--proxytunnel", "http://api.example/")).toBe(HELD);
    expect(seen.map(({ authorization }) => authorization)).toEqual([`Bearer ${HELD}`, `Bearer ${HELD}`]);
  });

  test("goes to the host that was dialled, whatever it claims, and along no redirect", async () => {
    const { curl, seen } = await setUp((_, r) => r.writeHead(302, { Location: "https://other.example/" }).end());
    const claims = ["-H", "Host: other.example", "-H", "X-Forwarded-Host: other.example"];
    const target = ["--request-target", "https://other.example/x"];
    expect(await curl("-i", ...BEARER, ...claims, ...target, "https://api.example/")).toContain("302 Found");
    expect(seen).toMatchObject([{ host: "api.example", url: "/x" }]);
    expect(JSON.stringify(seen)).not.toContain("other");
  });

  test("is not sent to a server whose certificate is for another name, or is the broker's own", async () => {
    const { curl, seen } = await setUp(undefined, { hosts: ["*.example"] });
    expect(await curl(...BEARER, "https://wrong.example/")).toMatch(/wrong.example:443 is not trusted.*ALTNAME/);
    const secureContext = await authority.contextFor("api.example");
    const impostor = https.createServer({ SNICallback: (_, done) => done(null, secureContext) }, () => seen.push(1));
    const other = await proxyTo(impostor, { secrets: [secret()] });
    expect(await other.curl(...BEARER, "https://api.example/")).toContain("is not trusted");
    expect(seen).toEqual([]);
  });

  test("outside a secret's scope is refused and reported, unless it has no placeholder", async () => {
    const { curl, seen, traffic } = await setUp(undefined, { paths: ["/v1"] });
    const refusal = await curl("--path-as-is", "-u", `me:${HELD}`, "https://api.example/v1/../admin");
    expect(refusal).toContain("the secret KEY is only for paths under /v1");
    expect(traffic[0]).toMatchObject({ verdict: "denied", reason: refusal.trim() });
    expect(await curl("-X", "TRACE", "https://api.example/v1")).toContain("TRACE to api.example:443 is refused");
    expect(seen).toEqual([]);
    expect(await curl("https://api.example/admin")).toBe("ok");
  });

  test("says why a value cannot be used, without showing it", async () => {
    const { curl, setPolicy } = await setUp(undefined, { value: () => "first\nsecond" });
    const refusal = await curl("-i", ...BEARER, "https://api.example/");
    expect(refusal).toContain("502 Coppice: the secret KEY holds a line break");
    expect(refusal).not.toContain("first");
    const value = () => {
      throw new Error("Its file is gone.");
    };
    setPolicy({ secrets: [secret({ value })] });
    expect(await curl(...BEARER, "https://api.example/")).toContain("KEY has no value to send: Its file is gone.");
    expect(await curl("https://api.example/")).toBe("ok");
  });

  test("meets a rotation and a revocation on one kept connection", async () => {
    const { client, seen, setPolicy, outside } = await setUp((_, response) => response.end(VALUE));
    const { get } = await client();
    for (const secrets of [[secret()], [secret({ value: () => "rotated" })], []]) {
      setPolicy({ secrets });
      expect(await text(await get())).toBe(HELD);
    }
    expect(seen.map((headers) => headers["x-key"])).toEqual([VALUE, "rotated", HELD]);
    expect(outside.sockets.size).toBe(1);
  });

  test("streams a chunked upload after 100 Continue, while its answer comes", async () => {
    const { client } = await setUp((request, response) => request.pipe(response));
    const sent = (await client()).start("/", { method: "POST", headers: { Expect: "100-continue" } });
    await once(sent, "continue");
    sent.write("one\n");
    const [response] = await once(sent, "response");
    await once(response, "readable");
    sent.end("x".repeat(4 << 20));
    expect(await text(response)).toHaveLength(4 + (4 << 20));
  });

  test("goes through the host's upstream proxy", async () => {
    const { port } = await listen(https.createServer(identity, (q, r) => r.end(`${q.headers["x-key"] === VALUE}`)));
    const targets = [];
    const upstream = http.createServer().on("connect", ({ url }, socket) => {
      targets.push(url);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(net.connect(port, "127.0.0.1").on("error", () => {})).pipe(socket);
    });
    const { curl } = await proxyTo(
      upstream,
      { secrets: [secret()] },
      { env: { https_proxy: "http://127.0.0.1:3128" } },
    );
    expect(await curl("-H", `X-Key: ${HELD}`, "https://api.example/")).toBe("true");
    expect(targets).toEqual(["api.example:443"]);
  });
});

describe("an answer", () => {
  test("loses the value from its status line, headers, body and trailers, in each form", async () => {
    const forms = [VALUE, btoa(VALUE), encodeURIComponent(VALUE), JSON.stringify(VALUE).slice(1, -1)];
    const { curl } = await setUp(async ({ headers }, response) => {
      response.writeHead(200, VALUE, { "X-Echo": headers.authorization });
      for (const character of forms.join(" ")) await new Promise((done) => response.write(character, done));
      response.addTrailers({ "X-Last": VALUE });
      response.end(` ${["a", "ab", "abc"].map((lead) => btoa(`${lead}${VALUE}z`))}`);
    });
    const answer = await curl("-i", "-u", `me:${HELD}`, "https://api.example/");
    expect(answer).toContain(`200 ${HELD}\r\nX-Echo: Basic ${HELD}\r\n`);
    expect(answer).toMatch(new RegExp(`\r\n\r\n(${HELD} ){4}(\\w{2,4}${HELD}[\\w=]{1,5},?){3}X-Last: ${HELD}`));
  });

  test.each([
    ["identity", () => new PassThrough()],
    ["gzip", zlib.createGzip],
    ["deflate", zlib.createDeflate],
    ["br", zlib.createBrotliCompress],
  ])("in %s arrives event by event, scrubbed though the request had no secret", async (encoding, create) => {
    const events = create();
    const { client } = await setUp((_, response) => {
      response.writeHead(200, { "Content-Encoding": encoding }).flushHeaders();
      events.pipe(response);
    });
    const response = await (await client()).get("/", { headers: {} });
    let heard = "";
    response.on("data", (data) => (heard += data));
    for (const [sent, soFar] of [
      [`data: 1\n\ndata: ${VALUE.slice(0, 9)}`, "data: 1\n\n"],
      [`${VALUE.slice(9)}\n\n`, `data: 1\n\ndata: ${HELD}\n\n`],
    ]) {
      events.write(sent);
      events.flush?.();
      await vi.waitFor(() => expect(heard).toBe(soFar));
    }
    events.end();
    await once(response, "end");
  });

  test("that is already streaming loses a value that was rotated in since", async () => {
    const logs = [];
    const { client, setPolicy } = await setUp(({ url, headers }, response) => {
      if (url === "/log") return logs.push(response) && response.flushHeaders();
      for (const stream of [...logs, response]) stream.end(headers["x-key"]);
    });
    const log = await (await client()).get("/log");
    setPolicy({ secrets: [secret({ value: () => "rotated" })] });
    await (await client()).get();
    expect(await text(log)).toBe(HELD);
  });

  test("is asked for whole and in known encodings, and refused otherwise", async () => {
    const heads = { "/zstd": [200, { "Content-Encoding": "zstd" }], "/part": [206] };
    const { curl, seen } = await setUp(({ url }, response) => response.writeHead(...heads[url]).end("unchecked"));
    const offer = ["-H", "Accept-Encoding: zstd, gzip;q=0.5, *"];
    expect(await curl(...offer, "https://api.example/zstd")).toMatch(/^Coppice: the answer's encoding/);
    expect(await curl("-r", "0-3", "https://api.example/part")).toMatch(/^Coppice: the server sent a part/);
    expect(seen.map((one) => [one["accept-encoding"], one.range])).toEqual([
      ["gzip;q=0.5", undefined],
      ["identity", undefined],
    ]);
  });

  test("keeps its length for HEAD, and fails when it is cut or corrupt", async () => {
    const { client } = await setUp(({ url, socket }, response) => {
      if (url === "/corrupt") return response.writeHead(200, { "Content-Encoding": "gzip" }).end("not gzip");
      response.writeHead(200, { "Content-Length": 9 });
      if (url === "/cut") response.write("half", () => socket.end());
      else response.end();
    });
    expect((await (await client()).get("/", { method: "HEAD" })).headers["content-length"]).toBe("9");
    for (const path of ["/cut", "/corrupt"]) {
      await expect((await client()).get(path).then(text)).rejects.toMatchObject({ code: "ECONNRESET" });
    }
  });

  test("is not read faster than the guest takes it", async () => {
    let written = 0;
    const { client } = await setUp(async (_, response) => {
      for (; written < 256; written++) if (!response.write(Buffer.alloc(1 << 20))) await once(response, "drain");
    });
    await (await client()).get();
    await sleep(700);
    expect(written).toBeLessThan(32);
  });

  test("on a WebSocket is scrubbed across fragments, and the handshake gets the value", async () => {
    const { server, secure } = await setUp();
    const long = "x".repeat(200_000);
    new WebSocketServer({ server, perMessageDeflate: true }).on("connection", (ws, { headers }) => {
      ws.send(headers["x-key"].slice(0, 5), { fin: false });
      ws.ping(VALUE);
      ws.send(`${headers["x-key"].slice(5)} sk`);
      ws.on("message", (data) => ws.send(`${data}${VALUE}`));
    });
    const socket = await secure();
    const ws = new WebSocket("ws://api.example/", { createConnection: () => socket, headers: { "x-key": HELD } });
    const heard = [];
    for (const event of ["ping", "message"]) ws.on(event, (data) => heard.push(`${data}`));
    ws.on("open", () => ws.send(long));
    await vi.waitFor(() => expect(heard).toEqual([HELD, `${HELD} sk`, long + HELD]));
    ws.terminate();
  });
});

describe("a tunnel", () => {
  test("to another host stays blind, until a grant cuts it", async () => {
    const { secure, setPolicy } = await setUp();
    const socket = await secure("other.example:443", outsideCa);
    setPolicy({ secrets: [secret()] });
    socket.write("GET / HTTP/1.1\r\nHost: x\r\n\r\n");
    await once(socket, "data");
    setPolicy({ secrets: [secret({ hosts: ["other.example"] })] });
    await new Promise((closed) => socket.once("close", closed));
    expect((await secure("other.example:443")).getPeerCertificate().issuer.CN).toContain("Coppice");
  });

  test("that the broker has opened is cut by a policy that forbids it", async () => {
    const { client, setPolicy, outside } = await setUp((_, response) => response.flushHeaders());
    const response = await (await client()).get();
    setPolicy({ allowlists: [{ hosts: [], remedy: "by a test." }], secrets: [secret()] });
    await expect(text(response)).rejects.toMatchObject({ code: "ECONNRESET" });
    await vi.waitFor(() => expect(outside.sockets.size).toBe(0));
  });

  test.each([
    [false, ""],
    [false, "220 hello "],
    [true, ""],
    [true, "220 hello "],
  ])("carries another protocol (TLS: %s, greeting: %j)", async (isSecure, greeting) => {
    const serve = (socket) => socket.pipe(socket).write(greeting);
    const far = isSecure ? tls.createServer(identity, serve) : net.createServer(serve);
    const raw = await (await proxyTo(far, { secrets: [secret()] })).forward("api.example", 443);
    const socket = isSecure ? tls.connect({ socket: raw, servername: "api.example", ca: authority.certificate }) : raw;
    if (greeting) expect(`${await once(socket, "data")}`).toBe(greeting);
    socket.write(`PING ${VALUE} sk`);
    expect(`${await once(socket, "data")}`).toBe(`PING ${HELD} sk`);
  });

  test("gives no answer to HTTP in disguise", async () => {
    const { secure, seen } = await setUp((_, response) => response.end(VALUE));
    const socket = await secure();
    socket.write("\r\nGET / HTTP/1.1\r\nHost: x\r\n\r\n");
    expect(await text(socket).catch(() => "")).toBe("");
    expect(seen).toHaveLength(1);
  });

  test("leaves no socket behind when the guest stops at any step", async () => {
    const { tunnel, secure, sockets, outside } = await setUp();
    for (const close of ["end", "destroy"]) {
      for (const bytes of ["", "\x16\x03\x01", "\x16garbage here"]) {
        const socket = await tunnel("api.example:443");
        socket.write(bytes, () => socket[close]());
      }
      for (const bytes of ["", "GET /", "TRACE / HTTP/1.1\r\n\r\n", "CONNECT other.example:1 HTTP/1.1\r\n\r\n"]) {
        const socket = (await secure()).resume();
        socket.write(bytes, () => socket[close]());
      }
    }
    await vi.waitFor(() => expect([sockets.size, outside.sockets.size]).toEqual([0, 0]), 3000);
  });
});

test("the authority is made once, for its owner's eyes only", async () => {
  const file = join(directory, "authority.pem");
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await Authority.open(file)).certificate).toBe(authority.certificate);
  expect(authority.certificate).not.toContain("PRIVATE");
  await expect(Authority.open(brokerCaFile)).rejects.toThrow("does not hold a key and a certificate");
});
