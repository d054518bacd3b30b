import { once } from "node:events";
import { get } from "node:http";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { addUser } from "./support/accounts.js";
import { launchBrowser } from "./support/browser.js";
import { startBehindCaddy } from "./support/caddy.js";
import { sessionKeyIn } from "./support/connector.js";
import { openSocket, serveApp } from "./support/link-app.js";
import { connectHttp } from "./support/mcp.js";
import { visit } from "./support/rest.js";
import { sh } from "./support/server.js";
import { viteApp } from "./support/vite-app.js";

let server;
let caddy;
let browser;
let colleague;
/** The first account's workspaces. */
let app;
let vite;
let viteLink;

beforeAll(async () => {
  // The hard case: to a browser, the server and all its links are one site.
  ({ server, caddy } = await startBehindCaddy({ name: "coppice.team.test", previewDomain: "links.team.test" }));
  [app, vite] = [await server.client.create({ name: "secret-name" }), await server.client.create()];
  const install = async () => {
    for (const [path, text] of Object.entries(viteApp)) await vite.files.write(`/root/work/${path}`, text);
    await sh(vite, "npm ci --no-audit");
    await vite.services.set({ name: "dev", argv: ["node_modules/.bin/vite"], port: 5173 });
    viteLink = (await vite.expose(5173)).url;
  };
  [browser, colleague] = await Promise.all([
    launchBrowser(caddy.browserArgs),
    addUser(server, "colleague"),
    serveApp(app),
    install(),
  ]);
}, 300_000);
afterAll(() => Promise.all([server?.close(), browser?.close()]));

/** A new link to the small app, with its `local` name under localhost too. */
async function newLink(options = {}) {
  await app.revoke(3000).catch(() => {});
  const link = await app.expose(3000, options);
  return { ...link, local: `http://${link.token}.localhost:${new URL(server.url).port}/` };
}

const bearing = (token) => (token ? { "x-coppice-token": token } : {});
const statusOf = async ({ local }, token) => (await visit(`${local}echo`, { headers: bearing(token) })).status;

/** Opens a WebSocket and a streaming answer. `closed` resolves once both have been cut. */
async function stayOn({ local }, token) {
  const { host, port } = new URL(local);
  const socket = openSocket(local, bearing(token));
  const asked = get({ host: "127.0.0.1", port, path: "/stream", headers: { host, ...bearing(token) } });
  const [[answer]] = await Promise.all([once(asked, "response"), once(socket, "message")]);
  onTestFinished(() => void [socket.terminate(), answer.destroy()]);
  const cut = new Promise((resolve) => answer.on("error", resolve).resume());
  return { socket, closed: Promise.all([once(socket, "close"), cut]) };
}

describe("who can open a link", () => {
  test("is anyone signed in, the owner alone, or anyone; and expose_port says which", async () => {
    const link = await newLink();
    const agent = await connectHttp(`${server.url}/mcp`, server.token);
    onTestFinished(agent.close);
    for (const [access, statuses, words] of [
      [undefined, [200, 200, 401], "signed in to this server, with any account"],
      ["public", [200, 200, 200], "without signing in"],
      [undefined, [200, 200, 200], "without signing in"],
      ["private", [200, 403, 401], "Only someone signed in to this account"],
    ]) {
      const { text } = await agent.call("expose_port", { environment: app.name, port: 3000, access });
      expect([text.split("\n")[0], text]).toEqual([link.url, expect.stringContaining(words)]);
      const tokens = [server.token, colleague.credential, undefined];
      expect(await Promise.all(tokens.map((token) => statusOf(link, token)))).toEqual(statuses);
    }
  });

  test("is set by the CLI's flags, which exclude each other", async () => {
    await newLink();
    const expose = (...flags) => server.cli(["expose", app.name, "3000", ...flags]);
    const [both, { stderr }] = await Promise.all([
      expose("--public", "--private"),
      expose("--public", "--expires", "2h"),
    ]);
    expect([both.code, both.stderr]).toEqual([2, expect.stringContaining("cannot be used with")]);
    expect(stderr).toMatch(/is public.*It expires at/);
    const [{ access, expires_at_ms }] = await app.ports();
    expect([access, Math.round((expires_at_ms - Date.now()) / 3600_000)]).toEqual(["public", 2]);
    await expose("--signed-in", "--expires", "never");
    expect(await app.ports()).toMatchObject([{ access: "signed_in", expires_at_ms: null }]);
  });

  test("narrows at once: a colleague's connections are cut, and the owner's stay", async () => {
    const link = await newLink();
    const [theirs, mine] = [await stayOn(link, colleague.credential), await stayOn(link, server.token)];
    await app.expose(3000, { access: "private" });
    expect(await statusOf(link, colleague.credential)).toBe(403);
    await theirs.closed;
    expect(mine.socket.readyState).toBe(mine.socket.OPEN);
  });

  test("ends with the visitor's key, and with their account", async () => {
    const link = await newLink();
    const leaver = await addUser(server, "leaver");
    const { key, key_id } = await leaver.client.keys.create({ role: "viewer" });
    for (const [token, end] of [
      [key, () => leaver.client.keys.revoke(key_id)],
      [leaver.credential, () => server.client.users.change("leaver", { disabled: true })],
    ]) {
      const { closed } = await stayOn(link, token);
      await end();
      expect(await statusOf(link, token)).toBe(401);
      await closed;
    }
  });

  test.each([
    ["revoked", () => app.revoke(3000)],
    ["expired", () => app.expose(3000, { expiresInMs: 200 })],
  ])("is nobody once it is %s, and the port then gets another link", async (_, end) => {
    const link = await newLink({ access: "public" });
    const { closed } = await stayOn(link);
    await Promise.all([closed, end()]);
    expect([await statusOf(link), await statusOf(link, server.token), await app.ports()]).toEqual([404, 404, []]);
    expect(await app.expose(3000)).toMatchObject({ url: expect.not.stringContaining(link.token), access: "signed_in" });
  });

  test("decides who wakes the workspace; and a visitor learns no port, workspace or account", async () => {
    const fork = await app.fork("secret-fork");
    const { url, token } = await fork.expose(4321, { access: "private" });
    const ask = (token) => caddy.ask(url, { headers: { accept: "text/html", ...bearing(token) } });
    const answers = [await ask(), await ask("cpc_wrong"), await ask(colleague.credential)];
    const local = `http://${token}.localhost:${new URL(server.url).port}/`;
    expect(String(await once(openSocket(local, {}), "error"))).toContain("401");
    expect((await fork.status()).state).toBe("paused");
    await fork.expose(4321, { access: "signed_in" });
    answers.push(await ask(colleague.credential));
    expect((await fork.status()).state).toBe("running");
    await fork.archive({ pause: true });
    answers.push(await ask(colleague.credential));
    expect(answers.map(({ status }) => status)).toEqual([303, 401, 403, 502, 503]);
    const shown = JSON.stringify([url, answers]).replaceAll(token, "").replaceAll(caddy.port, "");
    expect(shown).not.toMatch(/4321|secret-fork|ws_|usr_/);
  });
});

async function newPage() {
  const context = await browser.newContext();
  onTestFinished(() => context.close());
  return context.newPage();
}

async function signInAt(page, url, credential) {
  await page.goto(url);
  expect(new URL(page.url()).origin).toBe(caddy.url);
  await page.getByLabel("Credential").fill(credential);
  await page.keyboard.press("Enter");
  await page.waitForURL((at) => at.origin !== caddy.url);
}

/** Does `open`, which loads the Vite app and gives its frame, and then edits the app. */
async function expectHotReload(page, open) {
  const connected = page.waitForEvent("console", (message) => message.text().includes("[vite] connected"));
  const frame = await open();
  await Promise.all([frame.waitForSelector("h1"), connected]);
  await frame.evaluate("window.neverReloaded = true");
  const heading = `edit-${Date.now()}`;
  await sh(vite, `sed -i 's/<h1>.*</<h1>${heading}</' src/app.jsx`);
  await frame.getByText(heading).waitFor();
  expect(await frame.evaluate("window.neverReloaded")).toBe(true);
  return frame;
}

/** Runs in a page. What it can get of `url`, in each way that a script has. */
async function reach(url) {
  const read = (init) =>
    fetch(url, { credentials: "include", ...init }).then(
      (answer) => answer.status,
      () => "failed",
    );
  const load = (tag) =>
    new Promise((done) =>
      document.body.append(Object.assign(document.createElement(tag), { src: url, onload: done, onerror: done })),
    );
  await Promise.all([
    read({ mode: "no-cors" }),
    read({ mode: "no-cors", method: "POST" }),
    ...["img", "script", "iframe"].map(load),
  ]);
  const socket = await new Promise((done) =>
    Object.assign(new WebSocket(url.replace("http", "ws")), {
      onopen: () => done("open"),
      onerror: () => done("failed"),
    }),
  );
  return [await read({}), await read({ method: "POST", body: "{}" }), socket];
}

const notesOf = async ({ local }) =>
  JSON.parse((await visit(`${local}notes`, { headers: bearing(server.token) })).body);

const cookieSetBy = (headers) => headers["set-cookie"][0].split(";")[0];

describe("in a browser", () => {
  test("a second person opens a Vite app over TLS, with hot reload, and its script cannot act as them", async () => {
    const [page, other] = [await newPage(), await newLink()];
    await expectHotReload(page, async () => {
      await signInAt(page, `${viteLink}deep/page?tab=2`, colleague.credential);
      return page.mainFrame();
    });
    expect(page.url()).toBe(`${viteLink}deep/page?tab=2`);

    // The person has the other link open too, so that there is a cookie to misuse.
    const tab = await page.context().newPage();
    await tab.goto(`${other.url}echo`);
    expect(await tab.evaluate(reach, `${other.url}noted-own`)).toEqual([200, 200, "open"]);
    const passes = async () => (await page.context().cookies()).filter(({ name }) => name === "__Host-coppice_link");
    const before = await passes();
    expect(before).toHaveLength(2);

    const nothing = ["failed", "failed", "failed"];
    for (const url of [
      `${other.url}noted-stolen`,
      `${caddy.url}/signin?link=${other.token}&next=/noted-stolen`,
      `${caddy.url}/signin/pairing-code`,
      `${caddy.url}/signout`,
      `${caddy.url}/v1/workspaces`,
      `${caddy.url}/ws/terminal?workspace=app`,
    ]) {
      expect(await page.evaluate(reach, url), url).toEqual(nothing);
    }
    expect(await notesOf(other)).toContain("/noted-own");
    expect(await notesOf(other)).not.toContain("/noted-stolen");
    const { entries } = await colleague.client.audit();
    expect(new Set(entries.map(({ action }) => action))).toEqual(new Set(["signin", "links.enter"]));

    for (const cookie of [
      `link=planted; Domain=${caddy.previewDomain}`,
      `frame=planted; Domain=${caddy.previewDomain}`,
      "link=planted",
    ]) {
      await page.evaluate(`document.cookie = "__Host-coppice_${cookie}; Secure; Path=/"`);
    }
    expect(await page.evaluate("document.cookie")).toBe("");
    await tab.goto(`${other.url}logout`);
    await tab.goto(`${other.url}cookies`);
    expect(await passes()).toEqual(before);
  });

  test("a ticket from one person's sign-in sets no cookie in another's browser", async () => {
    const link = await newLink();
    const accept = "text/html";
    const { headers: away } = await caddy.ask(link.url, { headers: { accept } });
    const form = { method: "POST", body: `credential=${colleague.credential}` };
    const signedIn = await caddy.ask(away.location, form);
    const session = {
      headers: { cookie: cookieSetBy(signedIn.headers) },
      body: `session_key=${sessionKeyIn(signedIn.text)}`,
    };
    const { location: entry } = (await caddy.ask(away.location, { method: "POST", ...session })).headers;
    const { headers: elsewhere } = await caddy.ask(entry, { headers: { accept } });
    expect([new URL(elsewhere.location).origin, cookieSetBy(elsewhere)]).toEqual([
      caddy.url,
      expect.stringContaining("_mark="),
    ]);
    const { headers: home } = await caddy.ask(entry, { headers: { accept, cookie: cookieSetBy(away) } });
    expect([home.location, cookieSetBy(home)]).toEqual([link.url, expect.stringContaining("_link=")]);
  });

  test("a private link tells a colleague so, and a rotated credential closes a browser's socket", async () => {
    const [page, link, visitor] = [
      await newPage(),
      await newLink({ access: "private" }),
      await addUser(server, "visitor"),
    ];
    await signInAt(page, `${link.url}echo`, visitor.credential);
    expect(await page.textContent("h1")).toBe("This link is private");
    await app.expose(3000, { access: "signed_in" });
    await page.goto(`${link.url}echo`);
    await page.evaluate(
      `new Promise((open) => { (window.socket = new WebSocket("wss://" + location.host)).onopen = open })`,
    );
    await server.client.users.rotate("visitor");
    expect(await page.evaluate(`fetch("/echo").then((answer) => answer.status)`)).toBe(401);
    await page.waitForFunction("socket.readyState === WebSocket.CLOSED");
  });

  test("an app with a service worker still opens from a link on another site, and signs in again", async () => {
    const [page, link] = [await newPage(), await newLink()];
    await signInAt(page, `${link.url}echo`, colleague.credential);
    await page.evaluate(
      `navigator.serviceWorker.register("/worker.js").then(() => navigator.serviceWorker.ready).then(() => {})`,
    );
    for (const path of ["first", "second"]) {
      await page.goto(server.url);
      await page.evaluate(`location = "${link.url}${path}"`);
      await page.waitForURL((at) => at.host === new URL(link.url).host);
      expect(JSON.parse(await page.textContent("body")).url).toBe(`/${path}`);
      await page.context().clearCookies({ domain: new URL(link.url).hostname });
    }
  });
});

describe("an embedded entry", () => {
  /** A page of `origin` that stands in for a dashboard, which asks REST for entries from there. */
  async function dashboardAt(origin) {
    const page = await newPage();
    // Any answer will do that has no policy against frames.
    await page.goto(`${origin}/v1/workspaces`);
    const ask = ([path, token, body]) =>
      fetch(path, { method: "POST", headers: { authorization: `Bearer ${token}` }, body }).then((answer) =>
        answer.json(),
      );
    const entry = async (workspace, port, path) => {
      const body = JSON.stringify({ port, path, embedded: true });
      return (await page.evaluate(ask, [`/v1/workspaces/${workspace.id}/port-shares/entry`, server.token, body])).url;
    };
    return { page, entry };
  }

  async function frameOf(page, src) {
    const add = (src) => document.body.appendChild(Object.assign(document.createElement("iframe"), { src }));
    return (await page.evaluateHandle(add, src)).contentFrame();
  }

  test.each([
    ["loopback", () => server.url],
    ["the public URL", () => caddy.url],
  ])("shows a link in a frame at %s with no sign-in, hot reload included", async (_, origin) => {
    const { page, entry } = await dashboardAt(origin());
    const url = await entry(vite, 5173, "/deep?x=1");
    const frame = await expectHotReload(page, () => frameOf(page, url));
    expect(frame.url()).toBe(`${new URL(url).origin}/deep?x=1`);
    expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, partitionKey: expect.any(String) }]);
    // Vite does this for an edit that it cannot swap in.
    await Promise.all([page.waitForEvent("framenavigated"), frame.evaluate("setTimeout(() => location.reload())")]);
    expect(await frame.textContent("h1")).toMatch(/^edit-/);
    expect(await frame.evaluate("window.neverReloaded")).toBeUndefined();

    // Its neighbour in the dashboard is under the same top-level site, and still out of its reach.
    const other = await newLink();
    const neighbour = await frameOf(page, await entry(app, 3000, "/noted-framed"));
    await neighbour.waitForURL(/\/noted-framed$/);
    const stolen = new URL("/noted-stolen", neighbour.url()).href;
    expect(await frame.evaluate(reach, stolen)).toEqual(["failed", "failed", "failed"]);
    expect(await notesOf(other)).not.toContain("/noted-stolen");
  });

  test("works once, at its own link, and leads nowhere else", async () => {
    const link = await newLink();
    const { url } = await app.linkEntry(3000, { embedded: true, path: "//elsewhere.test/\r\n" });
    const elsewhere = url.replace(link.token, new URL(viteLink).hostname.split(".")[0]);
    const answers = [await visit(elsewhere), await visit(url), await visit(url)];
    expect(answers.map(({ status }) => status)).toEqual([401, 200, 401]);
    expect(answers[1].headers.refresh).toBe(`0;url=${link.local}/elsewhere.test/%0D%0A`);
    await expect(app.linkEntry(3001)).rejects.toMatchObject({ code: "port_share_not_found" });
  });
});
