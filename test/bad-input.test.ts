import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { call, send, visit } from "./support/rest.js";
import { startServer } from "./support/server.js";

let server;
let app;
beforeAll(async () => {
  server = await startServer();
  app = await server.client.create({ name: "app" });
});
afterAll(() => server.close());

const everything = async () => [await server.client.list(), await app.events(), await app.ports()];
const repo = "https://example.invalid/repo";

test.each([
  ["/workspaces/nowhere/exec", { argv: ["true"] }, 404, "workspace_not_found"],
  ["/workspaces/app/exec", { argv: [] }, 400, "empty_argv"],
  ["/workspaces/app/exec", { argv: [""] }, 400, "empty_argv"],
  ["/workspaces/app/exec", {}, 400, "empty_argv"],
  ["/workspaces/app/exec", { argv: "ls -l" }, 400, "invalid_request"],
  ["/workspaces/app/exec", { argv: ["a\0b"] }, 400, "invalid_request"],
  ["/workspaces/app/exec", { argv: ["echo", "x".repeat(131_072)] }, 400, "invalid_request"],
  ["/workspaces/app/exec", { argv: ["true"], env: { "A=B": "" } }, 400, "invalid_request"],
  ["/workspaces/app/exec", { argv: ["true"], timeout_ms: 0 }, 400, "invalid_request"],
  ...[0, 65_536, 1.5, "80", null].map((port) => ["/workspaces/app/port-shares", { port }, 400, "invalid_port"]),
  ["/workspaces", '{"name": "a",}', 400, "invalid_json"],
  ["/workspaces", "[]", 400, "invalid_json"],
  ["/workspaces", `{"name":${"[".repeat(20_000)}${"]".repeat(20_000)}}`, 400, "invalid_name"],
  ["/workspaces/app/exec", { argv: Array(500_000).fill(0) }, 413, "body_too_large"],
  ["/workspaces", { name: "x".repeat(2_000_000) }, 413, "body_too_large"],
  ["/workspaces", { repo: "--upload-pack=touch /tmp/x" }, 400, "invalid_repo"],
  ["/workspaces", { repo: "/etc" }, 400, "invalid_repo"],
  ["/workspaces", { repo, ref: "--orphan" }, 400, "invalid_ref"],
  ["/workspaces", { ref: "main" }, 400, "invalid_ref"],
  ...["a/b", "..", "", "-rf", "a b"].map((name) => ["/workspaces", { name }, 400, "invalid_name"]),
  ["/workspaces", { name: "app" }, 409, "name_taken"],
  ["/workspaces/app/fork", { name: "a/b" }, 400, "invalid_name"],
  ["/workspaces/app/fork", { name: "app" }, 409, "name_taken"],
  ["/workspaces/app/fork", { count: 201 }, 400, "invalid_request"],
  ["/workspaces/app/release", { discard: true }, 400, "invalid_request"],
  ["/workspaces/app/jobs/none/cancel", {}, 404, "job_not_found"],
  ["/nothing", {}, 404, "route_not_found"],
])("%s, case %#, is refused in one line and changes nothing", async (path, body, status, error) => {
  const before = await everything();
  const response = await send(server, "POST", path, body);
  const text = await response.text();
  expect([response.status, JSON.parse(text)]).toMatchObject([status, { error, remedy: expect.stringMatching(/\w/) }]);
  expect(text).toMatch(/^.{1,1000}\n$/);
  expect(await everything()).toEqual(before);
});

test("a huge body of no declared length is refused too", async () => {
  const headers = { authorization: `Bearer ${server.token}`, "transfer-encoding": "chunked" };
  const { status } = await visit(`${server.url}/v1/workspaces`, {
    method: "POST",
    headers,
    body: Buffer.alloc(1_100_000, " "),
  });
  expect(status).toBe(413);
});

test("no value in any field is the server's fault", async () => {
  const { id } = await server.client.create();
  const fields = fc.constantFrom(
    "name",
    "port",
    "count",
    "biscuit",
    "user_id",
    "fencing_token",
    "discard",
    "env",
    "cwd",
    "__proto__",
  );
  const path = fc.constantFrom("token", "fork", "release", "port-shares", "port-shares/revoke", "exec");
  const property = fc.asyncProperty(path, fc.dictionary(fields, fc.jsonValue(), { maxKeys: 2 }), async (end, body) => {
    expect((await call(server, "POST", `/workspaces/${id}/${end}`, body)).status).toBeLessThan(500);
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});
