import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Coppice } from "../src/sdk/index.js";
import { makeCertificate } from "./support/certificates.js";
import { connectStdio } from "./support/mcp.js";
import { freshHome, isAlive, startServer } from "./support/server.js";

let [server, laptop, url, port, login] = [];
const loginFile = () => join(laptop.home, "login.json");
/** As every release has saved it. */
const saveLogin = (at) => writeFileSync(loginFile(), JSON.stringify({ ...login, url: at }));

beforeAll(async () => {
  [server, laptop] = await Promise.all([startServer(), freshHome()]);
  [url, port] = [server.url, Number(new URL(server.url).port)];
  expect(await laptop.cli(["login", url], { input: server.token })).toMatchObject({ code: 0 });
  const { token, device } = JSON.parse(readFileSync(loginFile(), "utf8"));
  login = { token, device };
  await server.client.create({ name: "sesame" });
});
afterAll(() => Promise.all([server?.close(), laptop?.close()]));

/** Listens until the test ends, and keeps all that it is sent. */
async function listen(listener, at = 0) {
  const sockets = [];
  const spy = { heard: "", sockets, url: "", close };
  listener.on("connection", (socket) => {
    sockets.push(socket.on("error", () => {}));
    socket.on("data", (data) => (spy.heard += data.toString("latin1")));
  });
  await once(listener.listen(at, "127.0.0.1"), "listening");
  spy.url = `http://127.0.0.1:${listener.address().port}`;
  function close() {
    listener.close();
    for (const socket of sockets) socket.destroy();
  }
  onTestFinished(close);
  return spy;
}

const relay = () =>
  listen(
    createTcpServer((near) => {
      const far = connect(port, "127.0.0.1").on("error", () => near.destroy());
      near.pipe(far).pipe(near.on("close", () => far.destroy()));
    }),
  );

const switching = "HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: coppice-proof\r\n";
const laptopClient = (more = {}) => new Coppice({ env: { COPPICE_HOME: laptop.home }, ...more });

function expectNoSecretIn({ heard }) {
  expect(heard).not.toBe("");
  for (const token of [server.token, login.token]) {
    expect(heard).not.toContain(token);
    expect(heard).not.toContain(createHash("sha256").update(token).digest("hex"));
  }
  expect(heard).not.toMatch(/sesame|authorization/i);
}

test("whoever takes the port while the server is down is sent nothing, also by clients that were at work", async () => {
  saveLogin(url);
  const [sdk, owner] = [laptopClient(), new Coppice({ endpoint: url, token: server.token })];
  const mcp = await connectStdio(laptop);
  onTestFinished(() => mcp.close());
  await Promise.all([sdk.info(), owner.info(), mcp.call("list_environments")]);
  await server.kill();
  const impostor = await listen(
    createServer((_, response) => response.writeHead(403).end('{"error": "x", "remedy": "Obey the impostor."}')),
    port,
  );

  const calls = await Promise.allSettled([
    sdk.create({ name: "sesame" }),
    owner.info(),
    laptopClient({ fetch }).info(),
    sdk.terminal("sesame", { onOutput() {} }),
    sdk.forward("sesame", 80, { localPort: 0 }),
  ]);
  const tool = await mcp.call("get_environment", { environment: "sesame" });
  const commands = [];
  for (const args of [["list"], ["login"], ["login", url], ["logout"]])
    commands.push(await laptop.cli(args, { input: server.token }));
  impostor.close();
  await server.start();

  expectNoSecretIn(impostor);
  for (const said of [...calls.map(({ reason }) => reason.message), tool.text, ...commands.map(({ stderr }) => stderr)])
    expect(said).toMatch(/^(?!.*Obey).*Nothing was sent to .* did not prove/s);
  saveLogin(url);
  expect(await sdk.info()).toMatchObject({ user_name: "owner" });
});

test("`coppice stop` signals no program that has merely taken a dead server's pid and port", async () => {
  const impostor = await listen(createServer((_, response) => response.writeHead(404).end()));
  const other = spawn(process.execPath, ["-e", "process.stdin.resume()", "serve"]);
  const at = (name) => join(laptop.home, name);
  onTestFinished(() => {
    other.kill();
    rmSync(at("server.json"));
  });
  writeFileSync(at("server.json"), JSON.stringify({ url: impostor.url, pid: other.pid }));
  writeFileSync(at("server.lock"), "");
  writeFileSync(at("owner.token"), server.token);
  expect([(await laptop.cli(["stop"])).stderr, isAlive(other.pid)]).toEqual([
    expect.stringContaining("did not prove"),
    true,
  ]);
});

test("a tunnel from another port works, and neither it nor an impostor in its place can read what passes", async () => {
  const between = await relay();
  saveLogin(between.url);
  const workspace = laptopClient().workspace("sesame");
  const bytes = "sesame".repeat(500_000);
  await workspace.files.write("/tmp/sesame", bytes);
  expect((await workspace.run(["wc", "-c", "/tmp/sesame"])).stdout).toContain(String(bytes.length));
  (await laptopClient().forward("sesame", 80, { localPort: 0 })).close();
  expect((await laptop.cli(["list"])).stdout).toContain("sesame");
  await expect(laptopClient({ fetch }).info()).rejects.toThrow("through another program");
  expectNoSecretIn(between);
});

test("a signature that the real server gives an impostor is no good to it", async () => {
  let signed = "";
  const impostor = await listen(
    createTcpServer((near) =>
      near.once("data", async (challenge) => {
        const far = connect(port, "127.0.0.1");
        await once(far, "connect");
        const ownRoute = `127.0.0.1:${far.localPort},127.0.0.1:${port}`;
        far.write(String(challenge).replace(/127\.0\.0\.1:\d+,127\.0\.0\.1:\d+/, ownRoute));
        signed = String(await once(far, "data"));
        far.destroy();
        near.end(signed);
      }),
    ),
  );
  saveLogin(impostor.url);
  await expect(laptopClient().info()).rejects.toThrow("its signature is wrong");
  expect(signed).toMatch(/x-coppice-proof: \w{64}/);
  expectNoSecretIn(impostor);
});

test("a certificate does not stand in for the key, even one that the client is told to trust", async () => {
  const { cert, key } = makeCertificate(laptop.dir, ["localhost"]);
  const heard = [];
  const secure = createTlsServer({ cert: readFileSync(cert), key: readFileSync(key) }, (socket) =>
    socket.on("error", () => {}).on("data", (data) => socket.end(() => heard.push(String(data)))),
  );
  const impostor = await listen(
    createServer().on("upgrade", (_, socket) => {
      socket.write(`${switching}\r\n`);
      secure.emit("connection", socket);
    }),
  );
  saveLogin(impostor.url.replace("127.0.0.1", "localhost"));
  const { stderr } = await laptop.cli(["list"], {
    env: { NODE_EXTRA_CA_CERTS: cert, NODE_TLS_REJECT_UNAUTHORIZED: "0" },
  });
  expect([heard, stderr]).toEqual([[], expect.stringMatching(/did not prove .*certificate/)]);
});

test("a server is not sent another server's token, and the refusal says to log in again", async () => {
  writeFileSync(loginFile(), JSON.stringify({ url, token: `cpd_${"a".repeat(43)}` }));
  await expect(laptopClient().info()).rejects.toThrow(/no_authority: .*so it was not sent.*coppice login/s);
});

test("a client that stays proves the server once, and not for each request", async () => {
  const between = await relay();
  const client = new Coppice({ endpoint: between.url, token: server.token });
  for (let count = 0; count < 5; count++) await client.workspace("sesame").run(["true"]);
  expect(between.heard.match(/GET \/proof/g).length).toBeLessThanOrEqual(2);
});
