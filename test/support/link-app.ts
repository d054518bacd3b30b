import { expect } from "vitest";
import WebSocket from "ws";
import { eventually } from "./server.js";

const appSource = `
const noted = [];
const server = require("http").createServer(async (request, response) => {
  const { url, headers } = request;
  if (url.startsWith("/noted")) noted.push(url);
  if (url === "/notes") return response.end(JSON.stringify(noted));
  if (url === "/") return response.setHeader("content-type", "text/html").end('<script src="/assets/app.js"></script>');
  if (url === "/assets/app.js") return response.end('location = "/private"');
  if (url === "/private") return response.writeHead(302, { location: "http://localhost:3000/login" }).end();
  if (url === "/cookies") return response.setHeader("set-cookie", ["mine=1; Domain=localhost", "coppice_link=forged"]).end();
  if (url === "/worker.js") return response.setHeader("content-type", "text/javascript").end("onfetch = (event) => event.respondWith(fetch(event.request))");
  if (url === "/logout") return response.setHeader("clear-site-data", '"*"').end();
  if (url === "/stream") return response.write("first");
  if (url === "/quiet") return response.flushHeaders();
  let size = 0;
  for await (const chunk of request) size += chunk.length;
  // As a dev server may. It must not open the link to other pages.
  response.setHeader("access-control-allow-origin", headers.origin ?? "*").setHeader("access-control-allow-credentials", "true");
  response.end(JSON.stringify({ url, headers, size }));
});
server.on("upgrade", ({ url, headers }, socket) => {
  if (url.startsWith("/noted")) noted.push(url);
  const accept = require("crypto").createHash("sha1").update(headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
  socket.on("error", () => {}).write("HTTP/1.1 101 Switching Protocols\\r\\nupgrade: websocket\\r\\nconnection: Upgrade\\r\\n");
  socket.write("sec-websocket-accept: " + accept.digest("base64") + "\\r\\n\\r\\n\\x81\\x05hello", "latin1");
});
server.listen(3000, process.argv[1]);`;

/** Starts a small app on port 3000, and gives its link. At most paths, it answers with the request as JSON. */
export async function serveApp(workspace, host = "127.0.0.1") {
  await workspace.run(["sh", "-c", 'node -e "$0" "$1" >/dev/null 2>&1 &', appSource, host]);
  await eventually(async () => expect((await workspace.checkPort(3000)).listening).toBe(true));
  return (await workspace.expose(3000)).url;
}

/** A WebSocket to a link under localhost. The app greets it with "hello". */
export function openSocket(url, headers) {
  const { host, port } = new URL(url);
  return new WebSocket(`ws://127.0.0.1:${port}/`, { headers: { host, ...headers } });
}
