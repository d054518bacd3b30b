import { afterAll, beforeAll, expect, test } from "vitest";
import { startBehindCaddy } from "./support/caddy.js";

let server;
let caddy;
beforeAll(async () => {
  ({ server, caddy } = await startBehindCaddy());
});
afterAll(() => server?.close());

test("a link made over loopback is the public one, and its visitor is sent to the public sign-in page", async () => {
  const workspace = await server.client.create();
  const made = await fetch(`${server.url}/v1/workspaces/${workspace.id}/port-shares`, {
    method: "POST",
    headers: { authorization: `Bearer ${server.token}` },
    body: JSON.stringify({ port: 3000 }),
  });
  const { url, token } = (await made.json()).port_share;
  expect(url).toBe(`https://${token}.links.test:${caddy.port}/`);
  const { status, headers } = await caddy.ask(url, { headers: { accept: "text/html" } });
  expect([status, new URL(headers.location).origin]).toEqual([303, caddy.url]);
});
