import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { readNpm } from "../../../src/sandbox/egress/npm.js";
import { inState, joinSockets } from "../support/cluster.js";

/** The one place outside the cluster that its workspaces can reach: the registry that this machine's npm uses. */
export function npmRegistry() {
  const url = new URL(/^registry=(.*)$/m.exec(readNpm(process.env).npmrc)[1]);
  if (url.protocol !== "https:") throw new Error(`The cluster can reach only an https registry, and npm has ${url}.`);
  return { url: url.href, host: url.hostname, port: Number(url.port || 443) };
}

/** Runs on the machine's own network, for as long as `command` does in the cluster's. A Unix socket is on both. */
export async function relay([program, ...args]) {
  const { host, port } = npmRegistry();
  const server = createServer({ allowHalfOpen: true }, (socket) =>
    joinSockets(socket, connect({ host, port, allowHalfOpen: true })),
  );
  await once(server.listen(inState("registry.sock")), "listening");
  await once(spawn(program, args, { stdio: "inherit" }), "exit");
  process.exit(1);
}
