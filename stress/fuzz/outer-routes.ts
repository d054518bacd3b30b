// The routes outside /v1 have no schemas, so each gets the fields that it or its kind reads, in every place that it might.
import { request } from "node:http";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { oauthSteps } from "../../test/support/connector.js";
import { startOpenIdProvider } from "../../test/support/openid-provider.js";
import { everyRoute } from "../../test/support/routes.js";
import { startServer } from "../../test/support/server.js";
import { short } from "../support/run.js";
import { oddText, spelledOut, valuesFor } from "./malformed.js";
import { check } from "./mutations.js";

const requestsPerRoute = short ? 8 : 100;
const answerMs = 30_000;

const texts = (names) => Object.fromEntries(names.split(" ").map((name) => [name, { type: "string" }]));
const all = (properties) => ({ properties, required: Object.keys(properties) });
const list = { type: "array", items: { type: "string" } };
const rpc = all({
  ...texts("jsonrpc id method"),
  params: all({ ...texts("name"), arguments: all(texts("environment path")), _meta: { type: "object" } }),
});
/** The first that matches a route's path. */
const schemas = [
  [/\/(mcp|call)$/, rpc],
  [/servers\/test$/, { properties: { ...texts("name transport command url"), args: list, env: { type: "object" } } }],
  [/session/, { properties: texts("cwd label workspace") }],
  [/register$/, all({ ...texts("client_name token_endpoint_auth_method jwks"), redirect_uris: list })],
  [/authorize$/, all(texts("client_id redirect_uri response_type state code_challenge code_challenge_method"))],
  [/consent/, all(texts("proof role decision"))],
  [/^\/oauth/, all(texts("grant_type client_id code code_verifier redirect_uri refresh_token token"))],
  [
    /^\/ws/,
    { properties: texts("workspace port standby cols rows terminal session_id mcp_token"), required: ["workspace"] },
  ],
  [/./, { properties: texts("credential code link next state ticket") }],
];
const oddHeaders = "authorization cookie origin accept content-type x-pairing-code x-revka-session x-coppice-token";
const upgrade = {
  connection: "upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
};

/** A stream of events, or a socket, has answered once its head has come. */
function ask(url, options, body) {
  return new Promise((resolve, reject) => {
    const asked = request(url, { ...options, agent: false, signal: AbortSignal.timeout(answerMs) });
    asked.on("error", reject).on("upgrade", ({ statusCode }, socket) => {
      socket.destroy();
      resolve({ status: statusCode, said: "" });
    });
    asked.on("response", (answer) => {
      const isEndless = options.method === "GET" && answer.headers["content-type"] === "text/event-stream";
      (isEndless ? Promise.resolve("") : text(answer))
        .then((said) => resolve({ status: answer.statusCode, said }), reject)
        .finally(() => asked.destroy());
    });
    asked.end(body);
  });
}

describe("malformed input outside /v1 gets no 500, and an answer in time", () => {
  const { main, listener, sockets } = everyRoute();
  const handled = (routes, door) =>
    routes
      .filter(({ method, path }) => !path.startsWith("/v1") && (method !== "ALL" || path === "/mcp"))
      .map(({ method, path }) => `${door} ${method === "ALL" ? "POST" : method} ${path}`);
  const routes = new Set([
    ...handled(main, "main"),
    ...handled(listener, "listener"),
    ...sockets.map((path) => `socket GET ${path}`),
    "link GET /.coppice/enter",
    "link GET /*",
  ]);
  const statuses = {};
  let server;
  let provider;
  let app;
  let link;
  let listenerUrl;
  let client;
  beforeAll(async () => {
    provider = await startOpenIdProvider({});
    server = await startServer({
      env: {
        ...provider.env,
        COPPICE_OIDC_ALLOW: "*",
        COPPICE_SIGNIN_FAILURES: "100000",
        COPPICE_OAUTH_REGISTRATIONS_PER_HOUR: "100000",
      },
    });
    provider.admit(server.url);
    app = await server.client.create();
    link = await app.expose(3000);
    const headers = { authorization: `Bearer ${server.token}` };
    listenerUrl = (await (await fetch(`${server.url}/api/mcp/discovery`, { headers })).json()).url;
    const steps = await oauthSteps(server);
    const { client_id, refresh_token } = await steps.connect();
    client = { client_id, refresh_token, consent: await steps.consentPage(client_id), cookie: steps.cookie };
  });
  afterAll(async () => {
    console.log(`${routes.size} routes answered: ${JSON.stringify(statuses)}`);
    await provider.close();
    await server.close();
  });

  test.each([...routes].map((route) => route.split(" ")))("%s: %s %s", async (door, method, path) => {
    const session = await server.client.openSession();
    const { cookie } = path.includes("consent") ? client : await oauthSteps(server);
    const known = {
      ...{ jsonrpc: ["2.0"], method: ["tools/call", "initialize", "tools/list", "notifications/cancelled"] },
      ...{ name: ["get_environment", "read_file"], environment: [app.id], workspace: [app.id], port: ["3000"] },
      ...{
        transport: ["stdio", "http"],
        command: ["true"],
        session_id: [session.session_id],
        mcp_token: [session.token],
      },
      ...{ client_id: [client.client_id], refresh_token: [client.refresh_token], proof: [client.consent.proof] },
      ...{ redirect_uri: ["http://127.0.0.1/callback"], redirect_uris: ["http://127.0.0.1/callback"] },
      ...{
        response_type: ["code"],
        code_challenge: ["a".repeat(43)],
        code_challenge_method: ["S256"],
        role: ["viewer"],
      },
      ...{
        grant_type: ["authorization_code", "refresh_token"],
        token_endpoint_auth_method: ["none", "private_key_jwt"],
      },
      ...{ credential: [server.token, "123456"], link: [link.token], next: ["/"] },
    };
    const real = path.includes("consent") ? client.consent.path.split("/").pop() : session.session_id;
    const input = fc.record({
      inPath: fc.oneof(fc.constant(real), oddText),
      fields: valuesFor(schemas.find(([pattern]) => pattern.test(path))[1], undefined, known),
      header: fc.option(fc.tuple(fc.constantFrom(...oddHeaders.split(" ")), oddText), { freq: 2 }),
    });
    const spelled = (value) => spelledOut(typeof value === "string" ? value : JSON.stringify(value)).toWellFormed();
    const answers = async ({ inPath, fields, header }) => {
      const given = Object.entries(Object(fields)).filter(([, value]) => value !== undefined);
      const form = () => String(new URLSearchParams(given.map((pair) => pair.map(spelled))));
      const filled = path.replace(/:\w+|\*/, () => encodeURIComponent(spelled(inPath)).replaceAll("%25", "%"));
      const isForm = /^\/(sign|oauth\/(?!register))/.test(path);
      const headers = {
        authorization: path.startsWith("/oauth")
          ? ""
          : `Bearer ${door === "listener" && path.includes(":id") ? session.token : server.token}`,
        cookie,
        accept: "application/json, text/event-stream",
        "content-type": isForm ? "application/x-www-form-urlencoded" : "application/json",
        ...(door === "socket" && upgrade),
        ...(door === "link" && { host: new URL(link.url).host }),
        ...(header && { [header[0]]: spelled(header[1]).replace(/[^ -~\xa0-\xff]/g, "?") }),
      };
      if (!headers.authorization) delete headers.authorization;
      const options = { method, path: method === "GET" ? `${filled}?${form()}` : filled, headers };
      // Node refuses a longer head before Coppice sees it.
      fc.pre(JSON.stringify(options).length < 60_000);
      const body = method !== "POST" ? undefined : isForm ? form() : spelledOut(JSON.stringify(fields));
      const { status, said } = await ask(door === "listener" ? listenerUrl : server.url, options, body);
      statuses[status] = (statuses[status] ?? 0) + 1;
      expect(said, server.log.slice(-1500)).not.toContain("internal_error");
      expect(status, said).not.toBe(500);
    };
    await check(fc.asyncProperty(input, answers), requestsPerRoute);
  });
});
