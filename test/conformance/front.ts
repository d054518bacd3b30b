import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";

/**
 * A loopback proxy between the suite and a server. It adds the bearer, which the suite cannot send, and puts a call
 * from `standIns` in place of a call to one of the suite's own tools. Answers pass unchanged.
 */
export async function listenInFront(server, standIns) {
  const proxy = createServer(async (incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${server.token}` };
    // The proxy's own address stands for the server's. Any other is the server's to judge.
    if (headers.host === own.host) headers.host = new URL(server.url).host;
    if (headers.origin === own.origin) headers.origin = server.url;

    let body = await text(incoming);
    const message = body ? JSON.parse(body) : {};
    const standIn = message.method === "tools/call" && standIns[message.params.name];
    if (standIn) {
      if (headers["mcp-name"] === message.params.name) headers["mcp-name"] = standIn.name;
      body = JSON.stringify({ ...message, params: { ...message.params, ...standIn } });
      headers["content-length"] = String(Buffer.byteLength(body));
    }

    const forwarded = request(`${server.url}${incoming.url}`, { method: incoming.method, headers }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(outgoing);
    });
    forwarded.on("error", () => outgoing.destroy()).end(body);
    outgoing.on("close", () => forwarded.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const own = new URL(`http://127.0.0.1:${proxy.address().port}`);
  return { url: `${own.origin}/mcp`, close: () => proxy.close().closeAllConnections() };
}
