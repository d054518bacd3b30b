import { spawn } from "node:child_process";
import { once } from "node:events";
import { get } from "node:http";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { medians } from "./support/timing.js";

const clients = 32;
const roundMs = 400;
const ending = "the end";

/** It costs next to nothing, so that what is measured is the proxy in front of it. */
const app = `const page = Buffer.from("${ending}".padStart(1024));
const server = require("http").createServer((_, response) => response.end(page));
server.listen(Number(process.argv[1]), "127.0.0.1", () => console.log(server.address().port))`;

export async function measure({ client }) {
  const workspace = await client.create();
  await workspace.services.set({ name: "web", argv: ["node", "-e", app, "3000"], port: 3000 });
  const link = new URL((await workspace.expose(3000)).url);
  const request = asChromium(link, await signIn(await workspace.linkEntry(3000)));

  const children = [];
  const start = async (...args) => {
    const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
    children.push(child);
    return (await once(createInterface(child.stdout), "line"))[0];
  };
  try {
    const barePort = await start("bench/support/bare-proxy.js", await start("-e", app, "0"));
    const rates = await medians(40, {
      ours: () => requestsPerSecond(link.port, request),
      baseline: () => requestsPerSecond(barePort, request),
    });
    const work = `A signed-in link, ${clients} connections`;
    return [{ work, unit: "requests/s", ...rates, against: "a bare Node proxy", atLeast: 0.8 }];
  } finally {
    for (const child of children) child.kill();
  }
}

/** The cookie that a browser gets at the link's entry. */
async function signIn(entry) {
  const { host, port, pathname, search } = new URL(entry.url);
  const [answer] = await once(get({ host: "127.0.0.1", port, path: pathname + search, headers: { host } }), "response");
  return answer.resume().headers["set-cookie"][0].split(";")[0];
}

const asChromium = ({ host, href }, cookie) =>
  Buffer.from(
    `GET /assets/app.js HTTP/1.1
Host: ${host}
Connection: keep-alive
User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36
Accept: */*
Sec-Fetch-Site: same-origin
Sec-Fetch-Mode: no-cors
Sec-Fetch-Dest: script
Referer: ${href}
Accept-Encoding: gzip, deflate, br, zstd
Accept-Language: en-US,en;q=0.9
Cookie: theme=dark; ${cookie}

`.replaceAll("\n", "\r\n"),
  );

/** On plain sockets, since Node's HTTP client costs as much as a proxy does. Only the app's whole answer counts. */
async function requestsPerSecond(port, request) {
  const began = performance.now();
  let count = 0;
  const run = (resolve, reject) => {
    const socket = connect({ host: "127.0.0.1", port, noDelay: true }).setEncoding("latin1");
    let answer = "";
    socket.on("error", reject).on("close", () => reject(new Error(`The connection closed after: ${answer}`)));
    socket.on("data", (text) => {
      answer += text;
      if (!answer.startsWith("HTTP/1.1 200")) return socket.destroy();
      if (!answer.endsWith(ending)) return;
      answer = "";
      count++;
      if (performance.now() - began < roundMs) return socket.write(request);
      resolve();
      socket.destroy();
    });
    socket.write(request);
  };
  await Promise.all(Array.from({ length: clients }, () => new Promise(run)));
  return (count * 1000) / (performance.now() - began);
}
