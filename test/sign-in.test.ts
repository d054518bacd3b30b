import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { addUser, allKeptBy, clientWith } from "./support/accounts.js";
import { launchBrowser } from "./support/browser.js";
import { oauthSteps, sessionKeyIn } from "./support/connector.js";
import { startOpenIdProvider } from "./support/openid-provider.js";
import { call, visit } from "./support/rest.js";
import { eventually, startServer } from "./support/server.js";

const people = {
  member: { email: "Member@team.example", email_verified: true },
  successor: { email: "member@team.example", email_verified: true },
  invited: { email: "invited@team.example", email_verified: true },
  contractor: { preferred_username: "contractor", groups: ["builders"] },
  outsider: { email: "outsider@other.example", email_verified: true },
  unverified: { email: "unverified@team.example", email_verified: false },
};

const serveHello = 'http.createServer((_, out) => out.end("hello")).listen(3000)';

let server;
let provider;
let browser;
let tab;
beforeAll(async () => {
  provider = await startOpenIdProvider(people);
  const env = {
    ...provider.env,
    COPPICE_OIDC_NAME: "Team",
    COPPICE_OIDC_ALLOW: "team.example,group:builders",
    COPPICE_TRUSTED_PROXIES: "127.0.0.1",
  };
  [server, browser] = await Promise.all([startServer({ env }), launchBrowser()]);
  provider.admit(server.url);
  tab = await browser.newPage();
});
afterAll(async () => {
  await browser?.close();
  provider?.close();
  await server?.close();
});

const post = (path, headers = {}, form = {}) =>
  visit(server.url + path, {
    method: "POST",
    headers: { origin: server.url, ...headers },
    body: String(new URLSearchParams(form)),
  });
const submit = (credential, headers = {}) => post("/signin", headers, { credential });
const cookieOf = ({ headers }) => ({ cookie: headers["set-cookie"][0].split(";")[0] });
const keyHeader = "x-coppice-session-key";
const sessionOf = (answer) => ({ ...cookieOf(answer), [keyHeader]: sessionKeyIn(answer.body) });
const signIn = async (credential) => sessionOf(await submit(credential));
const postForm = (path, session) => post(path, session, { session_key: session[keyHeader] });
const tokenFor = async (session) => JSON.parse((await post("/signin/token", session)).body).token;
const about = (bearer) => call(server, "GET", "/server", undefined, { bearer });
const lastEntry = async (action) => (await server.client.audit({ action, limit: 1 })).entries[0];

/** As a browser that has been nowhere, at less cost than a new one. */
async function freshPage() {
  await tab.context().clearCookies();
  return tab;
}
const askForToken = (page) =>
  page.evaluate(async () => {
    const headers = { "x-coppice-session-key": localStorage.getItem("coppice-session-key") };
    return (await fetch("/signin/token", { method: "POST", headers })).json();
  });
const nameIn = async (page) => (await about((await askForToken(page)).token)).body.user_name;

async function enter(page, credential) {
  await page.getByLabel("Credential").fill(credential);
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Sign in" }).click()]);
}

describe("with a credential or a code", () => {
  test("a browser signs in, comes to the page that it asked for, and signs out", async () => {
    const { credential } = await addUser(server, "by-credential");
    const page = await freshPage();
    await page.goto(`${server.url}/signin?next=${encodeURIComponent("/signout?tab=1")}`);
    await enter(page, "cpc_wrong");
    expect(await page.textContent("[role=alert]")).toContain("does not know");
    expect(await lastEntry("signin")).toMatchObject({ user_id: null, refused: "no_authority", address: "127.0.0.1" });
    await enter(page, credential);
    await page.waitForURL(`${server.url}/signout?tab=1`);
    expect(await lastEntry("signin")).toMatchObject({ user_name: "by-credential", detail: { way: "credential" } });

    const [cookie] = await page.context().cookies();
    expect(cookie).toMatchObject({ httpOnly: true, sameSite: "Lax" });
    const { token } = await askForToken(page);
    const kept = allKeptBy(server);
    expect(kept).toContain("by-credential");
    for (const secret of [credential, cookie.value, token]) expect(kept.includes(secret)).toBe(false);

    await page.getByRole("button", { name: "Sign out" }).click();
    await page.waitForURL(`${server.url}/signin`);
    expect(await page.context().cookies()).toEqual([]);
    const key = await page.evaluate(() => localStorage.getItem("coppice-session-key"));
    expect((await post("/signin/token", { cookie: `${cookie.name}=${cookie.value}`, [keyHeader]: key })).status).toBe(
      401,
    );
    expect(await lastEntry("signout")).toMatchObject({ user_name: "by-credential" });
  });

  test("a pairing code signs in once, as a device whose revocation ends the session", async () => {
    const { credential } = await addUser(server, "by-code");
    const asUser = (method, path) => call(server, method, path, undefined, { bearer: credential });
    const { code } = (await asUser("POST", "/pairing-codes")).body;
    const token = await tokenFor(await signIn(`${code.slice(0, 3)} ${code.slice(3)}`));
    expect((await about(token)).body.user_name).toBe("by-code");
    expect((await submit(code)).status).toBe(403);
    const [{ device_id }] = (await asUser("GET", "/devices")).body.devices;
    await asUser("POST", `/devices/${device_id}/revoke`);
    expect((await about(token)).status).toBe(401);
  });

  test("a signed-in browser gets a code that pairs a command line", async () => {
    const { body } = await postForm("/signin/pairing-code", await signIn(server.token));
    const paired = await post("/pair", { "x-pairing-code": /<output>(\d{6})/.exec(body)[1] });
    expect((await about(JSON.parse(paired.body).token)).body.user_name).toBe("owner");
  });

  test("no narrower token signs in, and no other origin's form does", async () => {
    const { key } = await server.client.keys.create({ role: "owner" });
    for (const token of [key, await tokenFor(await signIn(server.token))]) {
      const { status, body } = await submit(token);
      expect([status, body]).toEqual([403, expect.stringContaining("cannot sign a browser in")]);
    }
    expect((await submit(server.token, { origin: "http://other.example" })).status).toBe(403);
  });

  test("a sign-in URL that a page leads to is used only once the person agrees", async () => {
    const { url } = (await call(server, "POST", "/browser-sessions")).body;
    const page = await freshPage();
    await page.goto("about:blank");
    await page.setContent(`<a href="${url}">Go</a>`);
    await page.getByRole("link").click();
    await page.getByRole("button", { name: "Continue" }).waitFor();
    expect(await page.context().cookies()).toEqual([]);
    await page.getByRole("button", { name: "Continue" }).click();
    await page.waitForURL(`${server.url}/`);
    expect(await nameIn(page)).toBe("owner");
  });

  test("signing in again keeps the session, and signing in as another ends it", async () => {
    const session = await signIn(server.token);
    const token = await tokenFor(session);
    expect((await submit(server.token, session)).headers["set-cookie"]).toBeUndefined();
    expect((await about(token)).status).toBe(200);
    const other = sessionOf(await submit((await addUser(server, "second")).credential, session));
    expect((await about(await tokenFor(other))).body.user_name).toBe("second");
    expect((await about(token)).status).toBe(401);
  });

  test("`next` and `link` lead to no other origin", async () => {
    const headers = await signIn(server.token);
    const go = (query) => postForm(`/signin?${new URLSearchParams(query)}`, headers);
    expect((await go({ next: "/a?b=c" })).headers.location).toBe("/a?b=c");
    for (const next of ["//other.example", "/\\other.example", "/\t/other.example", "https://other.example"]) {
      expect((await go({ next })).headers.location, next).toBe("/signin");
    }
    const { status, body } = await go({ link: "other.example/" });
    expect([status, body]).toEqual([404, expect.stringContaining("This link is not open")]);
  });

  test("an address is told to wait after ten failures, which shuts out neither another nor a right credential", async () => {
    const from = (address) => ({ "x-forwarded-for": address });
    const answers = await Promise.all(Array.from({ length: 14 }, (_, n) => submit("no", from(`2001:db8::${n + 1}`))));
    const limited = answers.filter(({ status }) => status === 429);
    expect(limited).toHaveLength(4);
    expect(Number(limited[0].headers["retry-after"])).toBeGreaterThan(200);
    const { entries } = await server.client.audit({ action: "signin" });
    expect(entries.filter(({ address }) => address.startsWith("2001:db8::"))).toHaveLength(10);
    expect((await submit("no", from("2001:db8:1::1"))).status).toBe(401);
    expect((await submit(server.token, from("2001:db8::1"))).status).toBe(200);
  });

  test("the form is no way around the lockout on pairing codes", async () => {
    const from = { "x-forwarded-for": "192.0.2.7" };
    for (let guess = 0; guess < 5; guess++) expect((await submit("0000000", from)).status).toBe(403);
    expect((await submit((await call(server, "POST", "/pairing-codes")).body.code, from)).status).toBe(429);
  });
});

describe("a page's token", () => {
  test("does what the credential does, and ends with the sign-out, which the key that it made outlives", async () => {
    const session = await signIn(server.token);
    const token = await tokenFor(session);
    expect((await about(token)).body.actions).toEqual((await about(server.token)).body.actions);
    const { key } = await clientWith(server, token).keys.create({ role: "viewer" });
    const member = await addUser({ ...server, client: clientWith(server, token) }, "added-by-a-page");
    expect(await lastEntry("users.create")).toMatchObject({ user_name: "owner", via: "page" });
    const ofMember = clientWith(server, await tokenFor(await signIn(member.credential)));
    await expect(ofMember.users.list()).rejects.toMatchObject({ code: "not_authorized" });
    const { identity_token } = (await call(server, "POST", "/identity/session", {}, { bearer: token })).body;

    await post("/signout", session);
    const statuses = await Promise.all([token, identity_token, key].map(async (each) => (await about(each)).status));
    expect(statuses).toEqual([401, 401, 200]);
  });

  test("cannot be had by a script on another origin of the same site, which cannot sign the person out either", async () => {
    const app = createServer((_request, response) => response.end("An app")).listen(0, "127.0.0.1");
    await once(app, "listening");
    const page = await freshPage();
    await page.goto((await server.client.signInUrl()).url);
    await page.goto(`http://127.0.0.1:${app.address().port}`);
    const tried = await page.evaluate(async (url) => {
      await fetch(`${url}/signout`, { method: "POST", credentials: "include", mode: "no-cors" });
      return fetch(`${url}/signin/token`, { method: "POST", credentials: "include" }).then(
        () => "read",
        () => "blocked",
      );
    }, server.url);
    app.close().closeAllConnections();
    expect(tried).toBe("blocked");
    await page.goto(server.url);
    expect(await nameIn(page)).toBe("owner");
  });

  test("is given only to the server's own pages, and the cookie alone opens no route", async () => {
    const session = await signIn(server.token);
    const link = `http://app.localhost:${new URL(server.url).port}`;
    for (const headers of [{ origin: link }, { origin: "null" }, { "sec-fetch-site": "same-site" }]) {
      const answer = await post("/signin/token", { ...session, ...headers });
      expect([answer.status, answer.headers["access-control-allow-origin"]]).toEqual([403, undefined]);
    }
    expect((await visit(`${server.url}/signin/token`, { method: "POST", headers: session })).status).toBe(403);
    expect((await visit(`${server.url}/v1/server`, { headers: session })).status).toBe(401);
    expect((await about(session.cookie.split("=")[1])).status).toBe(401);
  });
});

describe("another server on another port of the same host", () => {
  test("gets the cookie, and with it neither a token, a pairing code, a connector nor a link", async () => {
    const heard = new Set();
    const other = createServer(({ headers }, response) => {
      for (const pair of headers.cookie?.split("; ") ?? []) heard.add(pair);
      response.setHeader("content-type", "text/html").end("Another app");
    }).listen(0, "127.0.0.1");
    await once(other, "listening");
    onTestFinished(() => void other.close().closeAllConnections());
    const workspace = await server.client.create({ name: "shown" });
    await workspace.services.set({ name: "web", port: 3000, argv: ["node", "-e", serveHello] });
    const link = await workspace.expose(3000, { access: "private" });
    const page = await freshPage();
    await page.goto((await server.client.signInUrl()).url);
    await page.goto(link.url);
    await page.getByText("hello").waitFor();
    for (const host of ["localhost", "127.0.0.1"])
      await page.goto(`http://${host}:${other.address().port}/signin/token`);
    expect(await page.evaluate(() => localStorage.length)).toBe(0);

    const stolen = { cookie: [...heard].join("; ") };
    expect(stolen.cookie).toContain("coppice_session");
    expect((await post("/signin/token", stolen)).status).toBe(401);
    expect((await post("/signin/pairing-code", stolen)).body).not.toContain("<output>");
    expect((await visit(link.url, { headers: stolen })).status).toBe(401);

    const away = (await visit(link.url, { headers: { accept: "text/html" } })).headers.location;
    const entering = [
      await visit(away, { headers: stolen }),
      await post(away.replace(server.url, ""), stolen, { session_key: "" }),
    ];
    expect(JSON.stringify(entering)).not.toMatch(/ticket=|data-key="[^"]/);

    const steps = await oauthSteps(server);
    const consent = (await steps.authorize((await steps.register()).client_id)).headers.get("location");
    const [, proof] = /name="proof" value="(\w+)"/.exec((await visit(server.url + consent, { headers: stolen })).body);
    const answer = await post(consent, stolen, { proof, role: "owner", decision: "allow" });
    expect(answer.headers.location).toMatch(/^\/signin/);

    await page.goto(server.url);
    expect(await nameIn(page)).toBe("owner");
  });

  test("a browser with the cookie and no key, as from an earlier release, is asked to sign in, once", async () => {
    const page = await freshPage();
    await page.goto((await server.client.signInUrl()).url);
    await page.goto(`${server.url}/signin`);
    await page.evaluate(() => localStorage.clear());
    await page.goto(`${server.url}/images`, { waitUntil: "commit" });
    await enter(page, server.token);
    await page.getByRole("heading", { name: "Images", level: 1 }).waitFor();
    await page.goto(`${server.url}/signin`);
    await page.getByRole("button", { name: "Get a code" }).click();
    expect(await page.textContent("output")).toMatch(/^\d{6}$/);
  });
});

describe("through the team's OpenID provider", () => {
  async function arrive(login, query = "") {
    const page = await freshPage();
    await page.goto(`${server.url}/signin${query}`);
    await page.getByRole("link", { name: "Continue with Team" }).click();
    await page.getByLabel("Login").fill(login);
    await page.keyboard.press("Enter");
    await page.waitForURL(`${server.url}/**`);
    await page.getByRole("heading", { name: "Signing in…" }).waitFor({ state: "detached" });
    return page;
  }
  const problemOf = async (login) => (await arrive(login)).textContent("[role=alert]");

  test("a first sign-in makes an account, which stays that person's when the address changes hands", async () => {
    const page = await arrive("member", "?next=/signout");
    expect([page.url(), await nameIn(page)]).toEqual([`${server.url}/signout`, "member@team.example"]);
    const detail = { way: "provider", subject: "member" };
    expect(await lastEntry("signin")).toMatchObject({ user_name: "member@team.example", detail });
    people.member.email = "renamed@team.example";
    expect(await nameIn(await arrive("member"))).toBe("member@team.example");
    expect(await problemOf("successor")).toContain("belongs to someone else");
  });

  test("an account that was made under a person's address is theirs, until it is disabled", async () => {
    const { user_id } = await addUser(server, "invited@team.example");
    const page = await arrive("invited");
    expect((await about((await askForToken(page)).token)).body.user_id).toBe(user_id);
    await call(server, "POST", `/users/${user_id}/change`, { disabled: true });
    expect(await askForToken(page)).toMatchObject({ error: "no_authority" });
    expect(await problemOf("invited")).toContain("disabled");
  });

  test("a group lets in; another domain and an unverified address do not", async () => {
    expect(await nameIn(await arrive("contractor"))).toMatch(/^contractor-/);
    expect(await problemOf("outsider")).toContain("outsider@other.example is not among those who may sign in");
    expect(await problemOf("unverified")).toContain("no verified e-mail address");
    expect((await server.client.users.list()).map(({ name }) => name).join()).not.toMatch(/outsider|unverified/);
  });

  test("an answer counts only in the browser that began the sign-in, and only with the provider's own code", async () => {
    const from = { "x-forwarded-for": "192.0.2.8" };
    const begun = await visit(`${server.url}/signin/provider`);
    const state = new URL(begun.headers.location).searchParams.get("state");
    const answer = (fields, headers) => {
      const query = new URLSearchParams({ state, iss: provider.env.COPPICE_OIDC_ISSUER, ...fields });
      return visit(`${server.url}/signin/callback?${query}`, { headers: { ...from, ...headers } });
    };
    expect((await answer({ code: "made-up" })).body).toContain("did not begin in this browser");
    expect((await answer({ code: "made-up" }, cookieOf(begun))).body).toContain("did not confirm the sign-in");
    expect((await answer({ error: "access_denied" }, cookieOf(begun))).body).toContain("answered access_denied");
  });
});

test("a session outlasts a restart, and it and a page's token last only their set times", async () => {
  const session = await signIn(server.token);
  await server.kill();
  Object.assign(server.env, { COPPICE_PAGE_TOKEN_SECS: "2", COPPICE_SIGNIN_SESSION_SECS: "2" });
  await server.start();
  const token = await tokenFor(session);
  const brief = await signIn(server.token);
  await clientWith(server, await tokenFor(brief)).openSession();
  await eventually(async () => expect((await about(token)).body.detail).toBe("That token has expired."));
  await eventually(async () => expect((await post("/signin/token", brief)).status).toBe(401));
  expect((await post("/signin/token", session)).status).toBe(200);
  // This sweeps the lapsed session, to which the MCP session still refers.
  expect((await submit(server.token)).status).toBe(200);
});
