import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { callsPerSecond, post } from "./support/load.js";
import { echoServer, installPeers, startPeer } from "./support/peers.js";
import { medians, percentile } from "./support/timing.js";

export async function measure(server) {
  return [await relay(server), await events(server)];
}

async function relay({ client, url, token }) {
  installPeers();
  const [command, ...args] = echoServer;
  await client.servers.add({ name: "bench", transport: "stdio", command, args });
  const peers = [await startPeer("mcp-proxy"), await startPeer("supergateway")];
  try {
    const {
      ours,
      p99: _,
      ...others
    } = await medians(5, {
      ours: () => callsPerSecond(`${url}/mcp`, "bench__echo", { authorization: `Bearer ${token}` }),
      ...Object.fromEntries(peers.map((peer) => [peer.name, () => callsPerSecond(peer.url, "echo")])),
    });
    const [against, baseline] = Object.entries(others).sort(([, a], [, b]) => b - a)[0];
    return {
      work: "An external echo tool through `/mcp`, 32 clients",
      unit: "calls/s",
      ours,
      against,
      baseline,
      atLeast: 1.5,
    };
  } finally {
    await Promise.all(peers.map((peer) => peer.stop()));
  }
}

/** Every socket follows one session, so each event is 500 frames: the worst case. */
async function events({ client, url, token }) {
  const { name: environment } = await client.create();
  const session = await client.openSession();
  const authorization = `Bearer ${token}`;
  const delays = [];
  const sockets = await Promise.all(
    Array.from({ length: 500 }, async () => {
      const query = `session_id=${session.session_id}&mcp_token=${session.token}`;
      const socket = new WebSocket(`${url}/ws/mcp/events?${query}`, { headers: { authorization } });
      socket.on("message", (frame) => delays.push(Date.now() - Date.parse(JSON.parse(frame).timestamp)));
      await once(socket, "open");
      return socket;
    }),
  );
  const argv = ["sh", "-c", "for step in $(seq 100); do echo step $step; sleep 0.1; done"];
  const call = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "run_command", arguments: { environment, argv } },
  };
  await post(`${url}/api/mcp/call`, call, { authorization, "x-revka-session": session.session_id });
  await sleep(500);
  for (const socket of sockets) socket.terminate();
  if (delays.length < 500 * 30) throw new Error(`Only ${delays.length} frames arrived.`);
  const ours = percentile(delays, 0.99);
  return {
    work: "Event to frame with 500 sockets, 99th percentile",
    unit: "ms",
    ours,
    against: "budget",
    baseline: 50,
    atMost: 1,
  };
}
