import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { addUser, allKeptBy } from "./support/accounts.js";
import { launchBrowser } from "./support/browser.js";
import { makeCertificate } from "./support/certificates.js";
import { oauthSteps } from "./support/connector.js";
import { connectHttp, gate } from "./support/mcp.js";
import { call, visit } from "./support/rest.js";
import { eventually, startServer } from "./support/server.js";

const dir = mkdtempSync(join(tmpdir(), "coppice-connectors-"));
const certificate = makeCertificate(dir, ["localhost"]);
/** What the clients' own sites serve, by path. */
const documents = new Map();
const site = () =>
  createTlsServer({ cert: certificate.pem, key: readFileSync(certificate.key) }, ({ url }, response) => {
    const { body = "", status = 200, headers = {} } = documents.get(url) ?? { status: 404 };
    response.writeHead(status, headers).end(body);
  });
const [listedSite, unlistedSite] = [site(), site()];
const callback = createServer((_request, response) => response.end("Connected"));
const listeners = [listedSite, unlistedSite, callback];
const hostOf = (listener) => `localhost:${listener.address().port}`;

let server;
let browser;
let steps;
let workspace;
beforeAll(async () => {
  await Promise.all(listeners.map((listener) => once(listener.listen(0, "127.0.0.1"), "listening")));
  const env = {
    NODE_EXTRA_CA_CERTS: certificate.cert,
    COPPICE_EGRESS_ALLOW: hostOf(listedSite),
    COPPICE_PUBLIC_URL: "https://coppice.example",
  };
  [server, browser] = await Promise.all([startServer({ env }), launchBrowser()]);
  [steps, workspace] = await Promise.all([oauthSteps(server), server.client.create({ name: "app" })]);
});
afterAll(async () => {
  await browser?.close();
  for (const listener of listeners) listener.close().closeAllConnections();
  await server?.close();
  rmSync(dir, { recursive: true });
});

const ping = (token, host = new URL(server.url).host) =>
  visit(`${server.url}/mcp`, {
    method: "POST",
    headers: { host, "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" }),
  });
const statusWith = async ({ access_token }) => (await ping(access_token)).status;
const connectorOf = async (id) => (await server.client.connectors.list()).find(({ client_id }) => client_id === id);
const lastEntry = async (action) => (await server.client.audit({ action, limit: 1 })).entries[0];

/** Serves a client ID metadata document, and gives its URL. */
function publish(fields = {}, at = listedSite) {
  const path = `/${randomUUID()}.json`;
  const client_id = `https://${hostOf(at)}${path}`;
  const document = { client_id, client_name: "Described", redirect_uris: ["http://127.0.0.1/callback"], ...fields };
  documents.set(path, { body: JSON.stringify(document) });
  return client_id;
}

describe("the official MCP client", () => {
  test.for(["registering", "a metadata document"])(
    "connects through Chromium by %s, runs a command, refreshes, and is shut out by `connectors revoke`",
    async (way) => {
      const redirectUrl = `http://${hostOf(callback)}/callback`;
      const clientMetadata = { client_name: "Official <b>client</b>", redirect_uris: [redirectUrl] };
      const kept = {};
      const keep = (name) => (value) => void Object.assign(kept, { [name]: value });
      const authProvider = {
        redirectUrl,
        clientMetadata,
        clientMetadataUrl: way === "registering" ? undefined : publish(clientMetadata),
        state: () => "the-state",
        clientInformation: () => kept.client,
        saveClientInformation: keep("client"),
        tokens: () => kept.tokens,
        saveTokens: keep("tokens"),
        codeVerifier: () => kept.verifier,
        saveCodeVerifier: keep("verifier"),
        discoveryState: () => kept.discovery,
        saveDiscoveryState: keep("discovery"),
        redirectToAuthorization: keep("url"),
        invalidateCredentials: () => delete kept.tokens,
      };
      const transport = () => new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { authProvider });
      const newClient = () => new Client({ name: "coppice-tests", version: "1.0.0" });
      const first = transport();
      await expect(newClient().connect(first)).rejects.toThrow(UnauthorizedError);

      const page = await browser.newPage();
      await page.goto(kept.url.href);
      await page.getByLabel("Credential").fill(server.token);
      await page.getByRole("button", { name: "Sign in" }).click();
      await page.getByRole("heading", { name: "Connect Official <b>client</b>?" }).waitFor();
      expect(await page.textContent("main")).toContain(way === "registering" ? "nobody has checked" : "described by");
      await page.getByRole("button", { name: "Allow" }).click();
      await page.waitForURL(`${redirectUrl}?*`);
      const answer = new URL(page.url()).searchParams;
      expect([answer.get("state"), answer.get("iss")]).toEqual(["the-state", server.url]);
      await first.finishAuth(answer);
      // A connector works while nobody is signed in.
      await page.goto(`${server.url}/signout`);
      await page.getByRole("button").click();
      await page.waitForURL(`${server.url}/signin`);
      await page.close();

      const client = newClient();
      await client.connect(transport());
      const run = () =>
        client.callTool({ name: "run_command", arguments: { environment: "app", argv: ["expr", "6", "*", "7"] } });
      expect((await run()).content[0].text).toMatch(/^42$/m);
      const { connector_id, role } = await connectorOf(kept.client.client_id);
      expect(role).toBe("collaborator");
      expect(await lastEntry("workspaces.exec")).toMatchObject({ via: "oauth", credential_id: connector_id });

      const { refresh_token } = kept.tokens;
      kept.tokens.access_token = "cpa_lapsed";
      expect((await run()).content[0].text).toMatch(/^42$/m);
      expect(kept.tokens.refresh_token).not.toBe(refresh_token);

      expect((await server.cli(["connectors", "list"])).stdout).toMatch(new RegExp(`${connector_id} .*Official`));
      expect(await server.cli(["connectors", "revoke", connector_id])).toMatchObject({ code: 0 });
      await expect(run()).rejects.toThrow(UnauthorizedError);
      await client.close();
    },
  );
});

test("a 401 leads to the resource's metadata, and that to the authorization server's", async () => {
  const { status, headers } = await ping();
  expect([status, headers["www-authenticate"]]).toEqual([401, expect.not.stringContaining("error=")]);
  expect((await ping("cpa_unknown")).headers["www-authenticate"]).toContain('error="invalid_token"');
  const resource = await (await fetch(/resource_metadata="(.+?)"/.exec(headers["www-authenticate"])[1])).json();
  expect(resource).toMatchObject({ resource: `${server.url}/mcp`, authorization_servers: [server.url] });
  const described = await fetch(`${server.url}/.well-known/oauth-authorization-server`, {
    headers: { origin: "https://client.example", "x-forwarded-host": "other.example" },
  });
  expect(described.headers.get("access-control-allow-origin")).toBe("*");
  expect(await described.json()).toMatchObject({
    issuer: server.url,
    token_endpoint: `${server.url}/oauth/token`,
    revocation_endpoint: `${server.url}/oauth/revoke`,
    code_challenge_methods_supported: ["S256"],
    grant_types_supported: ["authorization_code", "refresh_token"],
    client_id_metadata_document_supported: true,
  });
});

test("behind a TLS proxy, the public URL is the issuer and the audience", async () => {
  const host = "coppice.example";
  const outside = await oauthSteps(server, server.token, host);
  expect(outside.cookie).toMatch(/^__Host-/);
  expect((await ping(undefined, host)).headers["www-authenticate"]).toContain(`"https://${host}/.well-known/`);
  expect(await (await outside.ask("/.well-known/oauth-authorization-server")).json()).toMatchObject({
    issuer: `https://${host}`,
    authorization_endpoint: `https://${host}/oauth/authorize`,
  });
  const { access_token } = await outside.connect();
  expect([(await ping(access_token, host)).status, (await ping(access_token)).status]).toEqual([200, 401]);
});

describe("asking for consent", () => {
  test("a faulty request gets a page that names the fault, and is redirected nowhere", async () => {
    const { client_id } = await steps.register();
    for (const [parameters, said] of [
      [{ code_challenge: "", code_challenge_method: "" }, "PKCE"],
      [{ code_challenge_method: "plain" }, "code_challenge_method"],
      [{ response_type: "token" }, "unsupported_response_type"],
      [{ resource: "https://other.example/mcp" }, "invalid_target"],
      [{ redirect_uri: "https://other.example/callback" }, "invalid_redirect_uri"],
      [{ client_id: "unknown" }, "invalid_client"],
    ]) {
      const answer = await steps.authorize(client_id, parameters);
      expect([answer.status, await answer.text()]).toEqual([400, expect.stringContaining(said)]);
    }
  });

  test("Deny tells the client, and grants nothing", async () => {
    const { client_id } = await steps.register();
    const answer = await steps.consent(client_id, { decision: "deny", state: "s" });
    expect([answer.error, answer.state, answer.code]).toEqual(["access_denied", "s", undefined]);
    expect(await connectorOf(client_id)).toBeUndefined();
    expect(await lastEntry("connectors.consent")).toMatchObject({ refused: "access_denied", detail: { client_id } });
  });

  test("only the page that was served to this session can answer, and only once", async () => {
    const { path, proof, headers } = await steps.consentPage((await steps.register()).client_id);
    expect(headers.get("content-security-policy")).toContain("frame-ancestors 'none'");
    const answer = async (fields = {}, more = {}) => {
      const form = { proof, role: "owner", decision: "allow", session_key: steps.session_key, ...fields };
      return (await steps.post(path, form, { cookie: steps.cookie, ...more })).status;
    };
    expect(await answer({ proof: "" })).toBe(403);
    expect(await answer({}, { origin: "http://app.localhost" })).toBe(403);
    const other = await oauthSteps(server);
    expect(await answer({ session_key: other.session_key }, { cookie: other.cookie })).toBe(403);
    expect(await answer({ role: "administrator" })).toBe(400);
    expect([await answer(), await answer()]).toEqual([303, 400]);
  });

  test("registration takes hosted and native clients as they describe themselves, and no unsafe address", async () => {
    const extras = { scope: "openid claudeai", logo_uri: "", grant_types: ["authorization_code", "device_code"] };
    for (const redirect_uri of ["https://client.example/callback", "editor://oauth/callback", "http://localhost:9/"]) {
      const { client_id } = await steps.register({ ...extras, redirect_uris: [redirect_uri] });
      const { code } = await steps.consent(client_id, { redirect_uri, scope: extras.scope, resource: server.url });
      expect(await statusWith(await steps.trade(client_id, code, { redirect_uri })), redirect_uri).toBe(200);
    }
    const many = Array.from({ length: 21 }, (_, n) => `https://client.example/${n}`);
    for (const redirect_uris of [
      ["http://client.example/"],
      ["javascript:alert(1)"],
      [],
      "text",
      null,
      many,
      [{ toString: 1 }],
    ]) {
      expect(await steps.register({ redirect_uris })).toMatchObject({
        status: 400,
        error_description: expect.stringContaining("redirect_uris"),
      });
    }
    expect((await steps.register({ client_name: "x".repeat(20_000) })).status).toBe(413);
    const body = `{"redirect_uris":${"[".repeat(8000)}${"]".repeat(8000)}}`;
    expect((await steps.ask("/oauth/register", { method: "POST", body })).status).toBe(400);
  });
});

describe("tokens", () => {
  test("a code needs its verifier and its client, and using it twice ends what it gave", async () => {
    const { client_id } = await steps.register();
    const { code } = await steps.consent(client_id);
    expect((await steps.trade(client_id, code, { code_verifier: "x".repeat(43) })).error).toBe("invalid_grant");
    expect((await steps.trade((await steps.register()).client_id, code)).error).toBe("invalid_grant");
    const tokens = await steps.trade(client_id, code);
    expect(await statusWith(tokens)).toBe(200);
    expect((await steps.trade(client_id, code)).error).toBe("invalid_grant");
    expect(await statusWith(tokens)).toBe(401);
  });

  test("a client's secret is checked, and no secret, code or token is stored or logged", async () => {
    const { client_id, client_secret } = await steps.register({ token_endpoint_auth_method: "client_secret_post" });
    const { code } = await steps.consent(client_id);
    expect((await steps.trade(client_id, code, { client_secret: "wrong" })).error).toBe("invalid_client");
    const tokens = await steps.trade(client_id, code, { client_secret });
    expect(await statusWith(tokens)).toBe(200);
    const kept = allKeptBy(server);
    expect(kept.includes(client_id)).toBe(true);
    for (const secret of [client_secret, code, tokens.access_token, tokens.refresh_token]) {
      expect(kept.includes(secret.slice(4)), secret).toBe(false);
    }
  });

  test("an access token is good at the /mcp that it was made for, and nowhere else", async () => {
    const { access_token, refresh_token } = await steps.connect("owner");
    expect((await ping(access_token)).status).toBe(200);
    expect((await ping(refresh_token)).status).toBe(401);
    expect((await ping(access_token, `localhost:${new URL(server.url).port}`)).status).toBe(401);
    expect((await call(server, "GET", "/workspaces", undefined, { bearer: access_token })).status).toBe(401);
    const headers = { authorization: `Bearer ${access_token}` };
    expect((await visit(`${server.url}/api/mcp/health`, { headers })).status).toBe(401);
  });

  test("a connector has the role that the person chose", async () => {
    const viewer = await connectHttp(`${server.url}/mcp`, (await steps.connect("viewer")).access_token);
    const names = (await viewer.client.listTools()).tools.map(({ name }) => name);
    expect([names.includes("read_file"), names.includes("run_command")]).toEqual([true, false]);
    const tried = await viewer.call("run_command", { environment: "app", argv: ["true"] });
    expect(tried).toMatchObject({ isError: true, text: expect.stringContaining("viewer") });
    await viewer.close();
  });

  test("a refresh token is good once, and its reuse ends the connector", async () => {
    const first = await steps.connect();
    const second = { ...first, ...(await steps.refresh(first)) };
    expect([second.access_token === first.access_token, await statusWith(second)]).toEqual([false, 200]);
    expect((await steps.refresh(first)).error).toBe("invalid_grant");
    expect([await statusWith(second), (await steps.refresh(second)).error]).toEqual([401, "invalid_grant"]);
  });

  test("two refreshes at once leave no two lines of tokens", async () => {
    const first = await steps.connect();
    const both = await Promise.all([steps.refresh(first), steps.refresh(first)]);
    expect(both.map(({ error }) => error)).toContain("invalid_grant");
    expect(await Promise.all(both.map(statusWith))).toEqual([401, 401]);
  });

  test("a client revokes its own tokens, and not another's", async () => {
    const [mine, other] = [await steps.connect(), await steps.connect()];
    const { connector_id } = await connectorOf(mine.client_id);
    for (const { refresh_token: token } of [mine, other]) {
      expect((await steps.post("/oauth/revoke", { client_id: mine.client_id, token })).status).toBe(200);
    }
    expect([await statusWith(mine), await statusWith(other)]).toEqual([401, 200]);
    expect(await connectorOf(mine.client_id)).toBeUndefined();
    expect(await lastEntry("connectors.revoke")).toMatchObject({ detail: { connector: connector_id } });
  });

  test("a revocation ends a call that is under way, and kills its command", async () => {
    const { client_id, access_token } = await steps.connect();
    const connector = await connectHttp(`${server.url}/mcp`, access_token);
    const command = gate(workspace);
    const running = connector.call("run_command", command.args);
    await command.started();
    await server.client.connectors.revoke((await connectorOf(client_id)).connector_id);
    expect(await running).toMatchObject({ isError: true, text: expect.stringContaining("revoked") });
    expect(await command.outcome()).toMatchObject({ ended_by: "cancel" });
    await connector.close();
  });

  test("a connector is its account's alone, stops while that is disabled, and ends with its credential", async () => {
    const user = await addUser(server, "member");
    const tokens = await (await oauthSteps(server, user.credential)).connect();
    const [{ connector_id }] = await user.client.connectors.list();
    expect(await connectorOf(tokens.client_id)).toBeUndefined();
    await expect(server.client.connectors.revoke(connector_id)).rejects.toMatchObject({ code: "connector_not_found" });
    await call(server, "POST", "/users/member/change", { disabled: true });
    expect([await statusWith(tokens), (await steps.refresh(tokens)).error]).toEqual([401, "invalid_grant"]);
    await call(server, "POST", "/users/member/change", { disabled: false });
    expect(await statusWith(tokens)).toBe(200);
    await server.client.users.rotate("member");
    expect([await statusWith(tokens), (await steps.refresh(tokens)).error]).toEqual([401, "invalid_grant"]);
  });
});

describe("a metadata document", () => {
  const refusalOf = async (clientId) => {
    const answer = await steps.authorize(clientId);
    expect(answer.status).toBe(400);
    return answer.text();
  };

  test("at a private address that is not listed is refused before any connection", async () => {
    let connections = 0;
    unlistedSite.on("connection", () => connections++);
    expect(await refusalOf(publish({}, unlistedSite))).toContain("has no public address");
    expect(connections).toBe(0);
  });

  test("that is faulty is refused with the cause", async () => {
    const served = (answer) => {
      const url = publish();
      documents.set(new URL(url).pathname, answer);
      return url;
    };
    for (const [clientId, said] of [
      [served({ status: 302, headers: { location: publish() } }), "answered 302"],
      [served({ body: "<html>" }), "not JSON"],
      [publish({ padding: "x".repeat(20_000) }), "over 16384 bytes"],
      [publish({ client_id: publish() }), "does not match"],
      [publish({ client_secret: "shared" }), "client_secret"],
      [publish({ redirect_uris: ["https://client.example/"] }), "invalid_redirect_uri"],
    ]) {
      expect(await refusalOf(clientId)).toContain(said);
    }
  });

  test("that names keys makes its client sign for tokens", async () => {
    const { privateKey: key, publicKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    documents.set("/keys", { body: JSON.stringify({ keys: [publicKey.export({ format: "jwk" })] }) });
    const id = publish({
      token_endpoint_auth_method: "private_key_jwt",
      jwks_uri: `https://${hostOf(listedSite)}/keys`,
    });
    const { code } = await steps.consent(id);
    expect((await steps.trade(id, code)).error).toBe("invalid_client");
    const claims = { iss: id, sub: id, aud: server.url, jti: randomUUID(), exp: Math.floor(Date.now() / 1000) + 60 };
    const body = [{ alg: "ES256" }, claims]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
    const signed = {
      client_assertion_type: "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
      client_assertion: `${body}.${sign("sha256", Buffer.from(body), { key, dsaEncoding: "ieee-p1363" }).toString("base64url")}`,
    };
    expect(await statusWith(await steps.trade(id, code, signed))).toBe(200);
  });
});

test("a connector outlasts a restart; an access token, and an address's registrations, end as they are set to", async () => {
  const before = await steps.connect();
  await server.kill();
  Object.assign(server.env, { COPPICE_OAUTH_ACCESS_SECS: "1", COPPICE_OAUTH_REGISTRATIONS_PER_HOUR: "1" });
  await server.start();
  expect(await statusWith(before)).toBe(200);
  const brief = await steps.refresh(before);
  expect(brief).toMatchObject({ status: 200, expires_in: 1 });
  await eventually(async () => expect(await statusWith(brief)).toBe(401));
  expect([(await steps.register()).status, (await steps.register()).status]).toEqual([201, 429]);
});
