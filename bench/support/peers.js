import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const echoServer = [process.execPath, resolve("bench/support/echo-server.js")];
const dir = resolve("bench/peers");

/** Each with sessions, which is its faster mode, and with no logging. */
const flags = {
  "mcp-proxy": (port) => ["--host", "127.0.0.1", "--port", port, "--server", "stream", "--", ...echoServer],
  supergateway: (port) => [
    ...["--stdio", echoServer.map((word) => JSON.stringify(word)).join(" "), "--port", port],
    ...["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"],
  ],
};

export function installPeers() {
  const { dependencies } = JSON.parse(readFileSync(`${dir}/package.json`, "utf8"));
  if (Object.keys(dependencies).some((name) => !existsSync(`${dir}/node_modules/${name}`)))
    execFileSync("npm", ["ci"], { cwd: dir, stdio: ["ignore", 2, 2] });
}

export async function startPeer(name) {
  const free = createServer().listen(0, "127.0.0.1");
  await once(free, "listening");
  const port = String(free.address().port);
  await once(free.close(), "close");
  const child = spawn(`${dir}/node_modules/.bin/${name}`, flags[name](port), {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const ended = once(child, "exit");
  const url = `http://127.0.0.1:${port}/mcp`;
  while (!(await fetch(url).catch(() => undefined))) {
    if (child.exitCode !== null) throw new Error(`${name} did not start.`);
    await sleep(100);
  }
  const stop = async () => {
    process.kill(-child.pid, "SIGKILL");
    await ended;
  };
  return { name, url, stop };
}
