import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { firstToAnswer } from "../../../src/sandbox/egress/first-to-answer.js";
import { startMinio, startPostgres } from "../../fleet/services.js";
import { bridge, inState, joinSockets, nodes, ports } from "../support/cluster.js";
import { npmRegistry } from "./relay.js";

const connections = new Set();
const ingress = {
  async reset() {
    for (const socket of connections) socket.resetAndDestroy();
  },
};

/** Stands in for an ingress: each connection goes to the Service, by whichever node answers. */
function loadBalancer() {
  const addresses = nodes.map(({ address }) => address);
  const dial = (host) => connect({ host, port: ports.node, allowHalfOpen: true, noDelay: true });
  return createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    connections.add(socket.on("error", () => {}).on("close", () => connections.delete(socket)));
    firstToAnswer(addresses.reverse(), dial, AbortSignal.timeout(10_000)).then(
      (upstream) => joinSockets(socket, upstream),
      () => socket.destroy(),
    );
  }).listen(ports.ingress, "127.0.0.1");
}

/** What the agents' npm settings name as their proxy. */
function registryProxy() {
  const { host, port } = npmRegistry();
  return createHttpServer((_, response) => response.writeHead(403).end())
    .on("connect", ({ url }, socket) => {
      if (url !== `${host}:${port}`) return socket.on("error", () => {}).end("HTTP/1.1 403 Forbidden\r\n\r\n");
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      joinSockets(socket, connect({ path: inState("registry.sock"), allowHalfOpen: true }));
    })
    .listen(ports.proxy, bridge);
}

/** What a fleet needs beside its cluster. It outlasts each run of tests, which stop and start parts of it by a socket. */
export async function serveBeside() {
  const [postgres, minio] = await Promise.all([
    startPostgres({ host: bridge, port: 5432 }),
    startMinio({ host: bridge, port: 9000 }),
    once(loadBalancer(), "listening"),
    once(registryProxy(), "listening"),
  ]);
  // Killed outright, PostgreSQL would leave its shared memory on the machine.
  process.on("SIGTERM", () => Promise.all([postgres.stop(), minio.stop()]).finally(() => process.exit()));
  writeFileSync(inState("beside.json"), JSON.stringify({ postgres: postgres.url, minio: minio.envFor("PREFIX") }));
  createHttpServer(({ url }, response) => {
    const [, name, verb] = url.split("/");
    ({ postgres, minio, ingress })[name][verb]().then(
      () => response.end(),
      (error) => response.writeHead(500).end(error.message),
    );
  }).listen(inState("beside.sock"));
}
