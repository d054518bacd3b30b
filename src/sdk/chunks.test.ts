import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "./client.js";
import { ConnectionError } from "./errors.js";

const downloads = {
  file: (client, signal) => client.workspace("app").files.download("big", { signal }),
  patch: (client, signal) => client.workspace("app").code.patch({ signal }),
  pack: async (client, signal) => (await client.workspace("app").code.changes({ signal })).pack,
  export: (client, signal) => client.exports.export("app", { signal }),
};

/** A download whose first bytes have come, from a server that sends no more. */
async function begun(kind) {
  const server = createServer((_, response) => response.write("half")).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const client = new Client(() => ({ endpoint: `http://127.0.0.1:${server.address().port}` }));
  const caller = new AbortController();
  const chunks = await downloads[kind](client, caller.signal);
  await chunks.next();
  return { server, caller, rest: buffer(chunks) };
}

test.each(Object.keys(downloads))("the %s download that is cut short fails", async (kind) => {
  const { server, rest } = await begun(kind);
  server.closeAllConnections();
  await expect(rest).rejects.toBeInstanceOf(ConnectionError);
});

test.each(Object.keys(downloads))("aborting the %s download gives the caller's own reason", async (kind) => {
  const { caller, rest } = await begun(kind);
  caller.abort(new Error("enough"));
  await expect(rest).rejects.toBe(caller.signal.reason);
});
