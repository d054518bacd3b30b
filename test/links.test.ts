import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { launchBrowser } from "./support/browser.js";
import { openSocket, serveApp } from "./support/link-app.js";
import { visit } from "./support/rest.js";
import { cannotRun, eventually, inEachMode, sh, startServer, userId } from "./support/server.js";

inEachMode("links", (as, testOnce) => {
  let server;
  let browser;
  let app;
  let url;
  const signed = (target, { headers = {}, ...more } = {}) =>
    visit(target, { headers: { "x-coppice-token": server.token, ...headers }, ...more });
  const newPage = async () => {
    browser ??= await launchBrowser();
    const context = await browser.newContext();
    onTestFinished(() => context.close());
    return context.newPage();
  };
  beforeAll(async () => {
    server = await startServer({ as });
    app = await server.client.create();
    url = await serveApp(app);
  });
  afterAll(() => Promise.all([server.close(), browser?.close()]));

  testOnce("an expiry that is no number is refused, and does not mean never", async () => {
    const made = await app.expose(4100, { access: "private", expiresInMs: 60_000 });
    await expect(app.expose(4100, { expiresInMs: Number("2h") })).rejects.toThrow("expires_in_ms is NaN");
    expect(await app.expose(4100)).toEqual(made);
    await app.revoke(4100);
  });

  test("a script needs a credential, which the app never sees, while the app's own headers arrive", async () => {
    expect((await visit(`${url}echo`)).status).toBe(401);
    expect((await signed(`${url}echo`, { headers: { "x-coppice-token": "cpc_wrong" } })).status).toBe(401);
    const headers = { authorization: "Basic YXBw", cookie: "a=1; coppice_link=x; b=2", "x-forwarded-for": "1.2.3.4" };
    const { body } = await signed(`${url}echo?q=%2F`, { method: "POST", headers, body: Buffer.alloc(5_000_000) });
    expect(JSON.parse(body)).toMatchObject({
      url: "/echo?q=%2F",
      size: 5_000_000,
      headers: { authorization: "Basic YXBw", cookie: "a=1; b=2", "x-forwarded-for": "127.0.0.1" },
    });
    const misplaced = await signed(`${url}echo`, { headers: { authorization: `Bearer ${server.token}` } });
    expect(body + misplaced.body).not.toMatch(/cp[a-z]_|coppice/);
  });

  testOnce("a biscuit opens its own workspace's links alone", async () => {
    const other = await server.client.create();
    const status = async (of) => (await signed(url, { headers: { "x-coppice-token": await of.token() } })).status;
    expect([await status(app), await status(other)]).toEqual([200, 403]);
  });

  testOnce(
    "a browser signs in once, and then each link opens, with its assets and redirects on its own origin",
    async () => {
      const page = await newPage();
      const { url: signIn } = JSON.parse((await server.cli(["open", "--json"])).stdout);
      await page.goto(signIn);
      const second = await serveApp(await app.fork(), "::1");
      expect(new URL(second).host).not.toBe(new URL(url).host);
      for (const link of [url, second]) {
        await page.goto(link, { waitUntil: "commit" });
        await page.waitForURL(`${link}login`);
        expect(await page.textContent("body")).not.toMatch(/cp[a-z]_|coppice/);
      }
      const socket = `new Promise((got) => { new WebSocket("ws://" + location.host).onmessage = (event) => got(event.data) })`;
      expect(await page.evaluate(socket)).toBe("hello");

      const mine = (await page.context().cookies(url)).find(({ name }) => name === "coppice_link");
      expect(mine).toMatchObject({ domain: new URL(url).hostname, httpOnly: true });
      expect((await visit(second, { headers: { cookie: `${mine.name}=${mine.value}` } })).status).toBe(401);
      const fromOtherLink = { cookie: `${mine.name}=${mine.value}`, origin: new URL(second).origin };
      expect((await visit(url, { method: "POST", headers: fromOtherLink })).status).toBe(403);

      const stranger = await newPage();
      await stranger.goto(signIn);
      expect(await stranger.textContent("[role=alert]")).toContain("used already");
    },
  );

  describe("a link's cookie", () => {
    if (process.getuid() !== 0) return cannotRun("only root can play other users");
    const curlAs = (uid, ...args) =>
      execFileSync("curl", ["-si", "--noproxy", "*", ...args], { uid, encoding: "utf8" });
    const statusAs = (uid, cookie) => curlAs(uid, "-b", cookie, `${url}echo`).split(" ")[1];

    testOnce("goes to every port of the link's name, where it lets no other user of the machine in", async () => {
      let cookie = "";
      const other = createServer((request, response) => {
        cookie ||= request.headers.cookie;
        response.setHeader("content-type", "text/html").end("Another app");
      }).listen(0, "127.0.0.1");
      await once(other, "listening");
      onTestFinished(() => void other.close().closeAllConnections());
      const page = await newPage();
      await page.goto((await app.linkEntry(3000, { path: "/echo" })).url);
      await page.goto(Object.assign(new URL(url), { port: other.address().port }).href);
      expect([statusAs(0, cookie), statusAs(userId + 1, cookie)]).toEqual(["200", "401"]);
    });

    test("of a normal user is no good to another", async () => {
      const [cookie] = /coppice_link=[^;]+/.exec(curlAs(userId, (await app.linkEntry(3000)).url));
      expect([statusAs(userId, cookie), statusAs(userId + 1, cookie)]).toEqual(["200", "401"]);
    });
  });

  testOnce(
    "a visitor who is not signed in gets a page that takes a credential, and then the page that they asked for",
    async () => {
      const page = await newPage();
      await page.goto(`${url}deep/path?x=1`);
      for (const credential of ["wrong", ` ${server.token} `]) {
        await page.getByLabel("Credential").fill(credential);
        await page.getByRole("button").click();
        if (credential === "wrong") expect(await page.textContent("[role=alert]")).toContain("does not know");
      }
      await page.waitForURL(`${url}deep/path?x=1`);
      expect(JSON.parse(await page.textContent("body")).url).toBe("/deep/path?x=1");
    },
  );

  testOnce("an app can set neither Coppice's cookies nor one for other links", async () => {
    expect((await signed(`${url}cookies`)).headers["set-cookie"]).toEqual(["mine=1"]);
  });

  testOnce("a WebSocket needs sign-in, and a revocation cuts it and kills the link for good", async () => {
    const fork = await app.fork();
    const link = await serveApp(fork);
    expect((await fork.expose(3000)).url).toBe(link);
    expect(String(await once(openSocket(link, {}), "error"))).toContain("401");
    const socket = openSocket(link, { "x-coppice-token": server.token });
    expect(String((await once(socket, "message"))[0])).toBe("hello");
    await Promise.all([once(socket, "close"), fork.revoke(3000)]);
    expect((await fork.expose(3000)).url).not.toBe(link);
    expect((await signed(link)).status).toBe(404);
  });

  test("a signed-in visit wakes a paused workspace, and says that nothing listens and what to do", async () => {
    const fork = await app.fork();
    const link = await serveApp(fork);
    await fork.pause();
    await visit(link);
    expect((await fork.status()).state).toBe("paused");
    const { status, body } = await signed(link, { headers: { accept: "text/html" } });
    expect([status, (await fork.status()).state]).toEqual([502, "running"]);
    expect(body).toMatch(/Nothing is listening.*coppice run/s);
    await serveApp(fork);
    expect((await signed(link)).status).toBe(200);
  });

  testOnce("an answer streams, and a visitor who leaves frees the app's connection", async () => {
    const { host, port } = new URL(url);

    const headers = { host, "x-coppice-token": server.token };
    const [answer] = await once(get({ host: "127.0.0.1", port, path: "/stream", headers }), "response");
    expect(String((await once(answer, "data"))[0])).toBe("first");
    const [quiet] = await once(get({ host: "127.0.0.1", port, path: "/quiet", headers }), "response");
    for (const each of [answer, quiet]) each.destroy();
    const open = "awk '$2 ~ /:0BB8$/ && $4 == \"01\"' /proc/net/tcp | wc -l";
    await eventually(async () => expect(await sh(app, open)).toBe("0"));
  });

  test("a port that speaks no HTTP gets a page, and the proxy's own port no link", async () => {
    await sh(
      app,
      `node -e 'require("net").createServer((s) => s.on("error", () => {}).end("SSH-2.0")).listen(22)' >/dev/null 2>&1 &`,
    );
    await eventually(async () => expect((await app.checkPort(22)).listening).toBe(true));
    expect((await signed((await app.expose(22)).url)).body).toContain("did not answer as an HTTP server");
    const proxyPort = Number(await sh(app, "echo $http_proxy | sed 's/.*://; s,/,,'"));
    await expect(app.expose(proxyPort)).rejects.toMatchObject({ code: "invalid_port" });
  });
});
