import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { localHome } from "../contract/local-home.js";
import { setting } from "../contract/settings.js";
import { Coppice } from "../sdk/coppice.js";
import { ConnectionError } from "../sdk/errors.js";
import { runningServer } from "../sdk/local.js";
import { parseEndpoint } from "../sdk/transport.js";
import type { Context } from "./context.js";
import { Failure } from "./failure.js";

const patienceMs = 60_000;

/** Pauses every workspace, ends the server, and resolves once it is gone. */
export async function stopServer({ env, startServer }: Context): Promise<{ stopped: boolean; paused: number }> {
  const endpoint = setting(env, "ENDPOINT");
  let local = runningServer(env);
  if (endpoint) {
    if (local?.url !== parseEndpoint(endpoint)) local = undefined;
  } else {
    // Guests outlive a server that was killed, and only a server can seal their disks.
    if (!local && existsSync(join(localHome(env).dir, "keeper.json"))) local = await startServer?.();
    if (!local) return { stopped: false, paused: 0 };
  }

  // This client starts no server, whatever happens to the one that it stops.
  // A saved login never chooses the server to stop: that could be a whole team's.
  const client = new Coppice({ env, login: Boolean(endpoint) });
  const { paused } = await client.stopServer();

  const deadline = performance.now() + patienceMs;
  while (local ? isAlive(local.pid) : await answers(client)) {
    if (performance.now() > deadline) {
      throw new Failure(
        "stop_timed_out",
        `The workspaces are paused, but the server still runs after ${patienceMs / 1000} s.`,
        local ? `It is safe to end it: kill -9 ${local.pid}` : "Look at the server's log.",
      );
    }
    await sleep(local ? 10 : 100);
  }
  return { stopped: true, paused };
}

/** A signal would also reach a zombie, which stays for good where PID 1 reaps nothing. */
function isAlive(pid: number): boolean {
  try {
    return !/^State:\s+[ZX]/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return false;
  }
}

function answers(client: Coppice): Promise<boolean> {
  return client.info().then(
    () => true,
    (error) => !(error instanceof ConnectionError),
  );
}
