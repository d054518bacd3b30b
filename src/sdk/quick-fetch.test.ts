import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { quickFetch } from "./quick-fetch.js";

async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}/` };
}

test("the request and the answer pass whole", async () => {
  const { url } = await serve((request, response) => {
    request.pipe(response.writeHead(409, { "x-saw": `${request.method} ${request.headers.authorization}` }));
  });
  const answer = await quickFetch(url, { method: "POST", headers: { authorization: "Bearer a" }, body: '"é"' });
  expect([answer.status, answer.headers.get("x-saw"), await answer.json()]).toEqual([409, "POST Bearer a", "é"]);
});

test("a body that is cut short is an error, and no end", async () => {
  const { url } = await serve((_, response) => response.write("half", () => response.destroy()));
  await expect((await quickFetch(url, {})).json()).rejects.toThrow("aborted");
  await expect(new Response((await quickFetch(url, {})).body).text()).rejects.toThrow("aborted");
});

test("cancelling the body closes the connection", async () => {
  let closed: Promise<unknown> | undefined;
  const { url } = await serve((_, response) => {
    closed = once(response, "close");
    response.flushHeaders();
  });
  await (await quickFetch(url, {})).body.cancel();
  await expect(closed).resolves.toEqual([]);
});

test("a refused connection keeps its code, from which the SDK knows that nothing was sent", async () => {
  const { server, url } = await serve(() => {});
  await once(server.close(), "close");
  await expect(quickFetch(url, {})).rejects.toMatchObject({ code: "ECONNREFUSED" });
});
