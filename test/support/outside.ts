import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { freshHome } from "./server.js";

/** Each host answers HTTP on port 80, and on 5432 and 61128 says its address and port before it echoes. */
export const hosts = { "one.test": "203.0.113.1", "two.test": "203.0.113.2", "inner.test": "203.0.113.3" };

const world = `
  const net = require("net");
  const [relay, port] = process.argv.slice(1);
  const ignore = () => {};
  for (const host of ${JSON.stringify(Object.values(hosts))}) {
    require("http").createServer((request, response) => response.end(host + " " + request.headers.host)).listen(80, host);
    for (const port of [5432, 61128])
      net.createServer((socket) => {
        socket.on("error", ignore).write(host + ":" + port + "\\r\\n");
        socket.pipe(socket);
      }).listen(port, host);
  }
  require("dgram").createSocket("udp4", function (query, from) {
    console.log(JSON.stringify(query.toString("latin1", 12)));
    query.writeUInt16BE(0x8183, 2);
    this.send(query, from.port, from.address);
  }).bind(53, "127.0.0.1");
  net.createServer((socket) => require("stream").pipeline(socket, net.connect(port, "127.0.0.1"), socket, ignore))
    .listen(relay, () => console.log("ready"));
  process.stdin.resume().on("end", process.exit);`;

/**
 * A server in network and mount namespaces that hold nothing but `hosts` and a resolver that knows no name.
 * `server.questions` is what that resolver was asked. inner.test is left to the address guard.
 */
export async function startServerWithHosts({ as, env = {} }) {
  const allowed = [80, 5432, 61128].flatMap((port) => [`${hosts["one.test"]}:${port}`, `${hosts["two.test"]}:${port}`]);
  const server = await freshHome({ as, env: { COPPICE_EGRESS_ALLOW: allowed.join(), no_proxy: "*", ...env } });
  const relay = join(server.dir, "relay");
  const door = createServer((socket) => pipeline(socket, connect(relay), socket, () => {}));
  await once(door.listen(0, "127.0.0.1"), "listening");
  const port = String(door.address().port);

  const names = Object.entries({ localhost: "127.0.0.1", ...hosts });
  writeFileSync(join(server.dir, "hosts"), names.map(([name, address]) => `${address} ${name}\n`).join(""));
  writeFileSync(join(server.dir, "resolv.conf"), "nameserver 127.0.0.1\n");
  const isRoot = process.getuid() === 0;
  const setUp = `PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; ip address add 203.0.113.9/24 dev lo
    mount --bind hosts /etc/hosts; mount --bind resolv.conf /etc/resolv.conf; exec "$@"`;
  const flags = ["--net", "--mount", ...(isRoot ? [] : ["--map-current-user", "--keep-caps"])];
  const outside = spawn("unshare", [...flags, "sh", "-ec", setUp, "sh", process.execPath, "-e", world, relay, port], {
    cwd: server.dir,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const lines = createInterface(outside.stdout);
  const [said] = await Promise.race([once(lines, "line"), once(outside, "exit")]);
  if (said !== "ready") throw new Error("The test's hosts did not start.");
  server.questions = [];
  lines.on("line", (line) => server.questions.push(line));

  const { command, close } = server;
  const enter = [
    `--target=${outside.pid}`,
    "--net",
    "--mount",
    ...(isRoot ? [] : ["--user", "--preserve-credentials"]),
  ];
  server.command = (args) => {
    const plain = command(args[0] === "serve" ? ["serve", "--json", "--port", port] : args);
    return { ...plain, command: "nsenter", args: [...enter, plain.command, ...plain.args] };
  };
  server.close = () =>
    close().finally(() => {
      outside.stdin.end();
      door.close();
    });
  await server.startSeeded();
  return server;
}
