import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, onTestFinished } from "vitest";
import { Authority } from "../../src/sandbox/broker/authority.js";
import { parseAllowList } from "../../src/sandbox/egress/destination.js";
import { EgressProxy } from "../../src/sandbox/egress/proxy.js";
import { readUpstreamSettings } from "../../src/sandbox/egress/upstream.js";

export const directory = mkdtempSync(join(tmpdir(), "coppice-proxy-"));
afterAll(() => rmSync(directory, { recursive: true }));

const newKey = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout -";
const shell = (line) => execFileSync("sh", ["-ec", line], { cwd: directory, encoding: "utf8", stdio: "pipe" });
shell(`${newKey} -subj /CN=outside >outside.pem`);
const names = "subjectAltName=DNS:api.example,DNS:other.example,DNS:localhost,IP:93.184.216.34";
const pem = shell(`${newKey} -subj /CN=site -CA outside.pem -CAkey outside.pem -addext ${names}`);

/** For TLS servers of the outside world. */
export const identity = { key: pem, cert: pem };
export const outsideCa = readFileSync(join(directory, "outside.pem"), "utf8");
export const authority = await Authority.open(join(directory, "authority.pem"));
export const brokerCaFile = join(directory, "broker.crt");
writeFileSync(brokerCaFile, authority.certificate);

export async function listen(server) {
  const sockets = new Set();
  server.on("connection", (socket) => {
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { port: server.address().port, sockets };
}

/** A proxy with one guest. Names come from a table, and every outward connection ends at `far`, on loopback. */
export async function proxyTo(far, policy, { env = {}, isOpen = true } = {}) {
  const outside = await listen(far);
  const asked = [];
  const traffic = [];
  const network = {
    allowed: parseAllowList(env.COPPICE_EGRESS_ALLOW),
    upstream: readUpstreamSettings(env),
    registries: [],
    certificates: [outsideCa],
  };
  const proxy = new EgressProxy(network, authority, {
    async resolve(name) {
      asked.push(name);
      return { "inner.example": ["10.0.0.5"], "typo.example": [] }[name] ?? ["93.184.216.34"];
    },
    ownAddresses: () => [],
    dial: () => net.connect({ host: "127.0.0.1", port: outside.port, allowHalfOpen: true, noDelay: true }),
    patienceMs: 200,
  });
  const setPolicy = (changes) => proxy.setPolicy("guest", { allowlists: [], secrets: [], ...changes });
  if (policy) setPolicy(policy);
  if (isOpen) proxy.open((report) => traffic.push(report));
  const door = (serve) => listen(net.createServer({ allowHalfOpen: true }, serve));
  const { port, sockets } = await door((socket) => proxy.accept("guest", socket));
  const connect = (to = port) => net.connect({ host: "127.0.0.1", port: to, noDelay: true }).on("error", () => {});
  const forwardPort = async (host, to) =>
    (await door((socket) => proxy.forward("guest", socket, { host, port: to }))).port;
  const url = `http://127.0.0.1:${port}`;
  /** Gives all that the program printed, whether or not it failed. */
  const run = (program, args, more = {}) =>
    new Promise((resolve) => {
      const env = { PATH: process.env.PATH, HOME: directory, http_proxy: url, https_proxy: url, ...more };
      execFile(program, args, { env, cwd: directory }, (_error, stdout, stderr) => resolve(stdout + stderr));
    });
  return {
    ...{ proxy, outside, sockets, asked, traffic, setPolicy, connect, forwardPort, run },
    curl: (...args) => run("curl", ["-sS", "--cacert", brokerCaFile, ...args]),
    forward: async (host, to) => connect(await forwardPort(host, to)),
    async tunnel(target) {
      const socket = connect();
      socket.write(`CONNECT ${target} HTTP/1.1\r\n\r\n`);
      const [head] = await once(socket, "data");
      return Object.assign(socket, { head: `${head}` });
    },
  };
}
