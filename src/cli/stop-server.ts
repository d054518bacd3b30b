import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { localHome, type ServerFile } from "../contract/local-home.js";
import { setting } from "../contract/settings.js";
import { Coppice } from "../sdk/coppice.js";
import { ConnectionError, Unproved } from "../sdk/errors.js";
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
  const { paused } = await client.stopServer().catch(async (error) => {
    if (!(error instanceof Unproved) || endpoint || !startServer) throw error;
    if (!local || !hasOpen(local.pid, localHome(env).lock)) throw error;
    // The home's server cannot be sent the token. A signal leaves its workspaces to the next one, which can.
    process.kill(local.pid, "SIGTERM");
    await untilGone(local, client, "It was sent SIGTERM");
    local = await startServer();
    return client.stopServer();
  });
  await untilGone(local, client, "The workspaces are paused");
  return { stopped: true, paused };
}

async function untilGone(local: ServerFile | undefined, client: Coppice, done: string): Promise<void> {
  const deadline = performance.now() + patienceMs;
  while (local ? isAlive(local.pid) : await answers(client)) {
    if (performance.now() > deadline) {
      throw new Failure(
        "stop_timed_out",
        `${done}, but the server still runs after ${patienceMs / 1000} s.`,
        local ? `It is safe to end it: kill -9 ${local.pid}` : "Look at the server's log.",
      );
    }
    await sleep(local ? 10 : 100);
  }
}

/** The pid in a killed server's file may by now be another program's, which must get no signal. */
function hasOpen(pid: number, file: string): boolean {
  try {
    const { dev, ino } = statSync(file, { bigint: true });
    return readdirSync(`/proc/${pid}/fd`).some((fd) => {
      const open = statSync(`/proc/${pid}/fd/${fd}`, { bigint: true, throwIfNoEntry: false });
      return open?.dev === dev && open.ino === ino;
    });
  } catch {
    return false;
  }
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
