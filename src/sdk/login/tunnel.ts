import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { parse } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { localHome } from "../../contract/local-home.js";
import type { Environment } from "../../contract/settings.js";
import { ConnectionError } from "../errors.js";
import { ask, type Errand, portsOf } from "./handshake.js";
import type { TunnelPlan } from "./saved.js";

export interface Route {
  url: string;
  tunnel: TunnelPlan;
}

/** The preferred port nearly always answers within this, and then the others are left in peace. */
const headStartMs = 100;
/** By secret. Requests that are made together wait for one start. */
const starting = new Map<string, Promise<void>>();

/** The endpoint of a tunnel that has just proved itself and reached the server. Opens one if there is none. */
export async function reachTunnel(route: Route, env: Environment, verb: Errand, prompts = false) {
  const { url, tunnel } = route;
  for (let starts = 0; ; starts++) {
    const port = await findTunnel(tunnel);
    const answer = port && (await ask(tunnel, port, { verb, prompts, agent: env.SSH_AUTH_SOCK }));
    if (answer) {
      if (answer.error) throw new ConnectionError(answer.error);
      return { ...answer, port, endpoint: `http://127.0.0.1:${port}` };
    }
    if (starts === 2) {
      throw new ConnectionError(
        `The tunnel to ${url} cannot listen on any of the ports ${portsOf(tunnel).join(", ")}. ` +
          `Choose another: coppice login ${url} --port N`,
      );
    }
    const start =
      starting.get(tunnel.secret) ?? startTunnel(route, env, prompts).finally(() => starting.delete(tunnel.secret));
    starting.set(tunnel.secret, start);
    await start;
  }
}

/** Resolves once its port is free. */
export async function closeTunnel(plan: TunnelPlan): Promise<void> {
  const port = await findTunnel(plan);
  if (port) await ask(plan, port, { verb: "close" });
}

async function findTunnel(plan: TunnelPlan): Promise<number | undefined> {
  const over = new AbortController();
  const { signal } = over;
  // Each port's socket adds two, and past ten Node prints a warning.
  setMaxListeners(0, signal);
  const proves = async (port: number) =>
    (await ask(plan, port, { verb: "prove" }, signal)) ? port : Promise.reject(new Error("not the tunnel"));
  const best = proves(plan.port);
  const turn = Promise.race([best, sleep(headStartMs, undefined, { signal })]).catch(() => undefined);
  const spares = portsOf(plan)
    .slice(1)
    .map(async (port) => (await turn) ?? proves(port));
  return Promise.any([best, ...spares])
    .catch(() => undefined)
    .finally(() => over.abort());
}

/** Resolves once the new process listens, or has found that it need not or cannot. */
async function startTunnel({ url, tunnel }: Route, env: Environment, prompts: boolean): Promise<void> {
  const { spawn } = await import("node:child_process");
  const program = [fileURLToPath(new URL("coppice.js", import.meta.url)), tunnel.program].find(existsSync);
  const failed = (why: string) => new ConnectionError(`Cannot open the tunnel: ${why}. Run \`coppice login ${url}\`.`);
  if (!program) throw failed(`${tunnel.program} is gone`);
  const child = spawn(process.execPath, [program, "login", "--end", "near"], {
    cwd: parse(program).root,
    env: { ...process.env, ...env, COPPICE_HOME: localHome(env).dir },
    // ssh asks on the controlling terminal, which a new session lacks. Windows ends an attached child with its parent.
    detached: !prompts || process.platform === "win32",
    windowsHide: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  child.stdin.on("error", () => {}).end(JSON.stringify({ url, tunnel }));
  await new Promise((resolve, reject) => {
    child.stdout.once("data", resolve);
    child.on("error", (error) => reject(failed(error.message)));
    child.on("close", (status, signal) => reject(failed(`its process ended (${signal ?? `exit code ${status}`})`)));
  });
  child.stdout.destroy();
  child.unref();
}
