import { Agent } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { inPod, lead, replicas } from "../../test/cluster/support/fleet.js";
import { post } from "../support/load.js";

export async function until(isSo, everyMs = 5) {
  for (const deadline = Date.now() + 300_000; !(await isSo()); await sleep(everyMs))
    if (Date.now() > deadline) throw new Error(`This never held: ${isSo}`);
}

export const untilDurable = (workspace) => until(async () => (await workspace.status()).durable);

export async function leadAndStandby() {
  const [{ name }, both] = [await lead(), await replicas()];
  return both.sort((one, other) => (other.name === name) - (one.name === name));
}

/** Runs `/bin/true` over a connection that is kept. */
export function commandAt(url, token, { id }) {
  const agent = new Agent({ keepAlive: true, timeout: 1000 });
  const headers = { authorization: `Bearer ${token}`, host: "localhost:7420" };
  return async () => {
    const { body } = await post(`${url}/v1/workspaces/${id}/exec`, { argv: ["/bin/true"] }, headers, agent);
    if (!body.includes('"exit_code":0')) throw new Error(`The command did not run: ${body}`);
  };
}

/** Of a replica's process: the CPU time that it has used, and its resident memory now and at its most. */
export async function usageOf(replica) {
  const script = `cd /proc/$(grep -o '"pid":[0-9]*' "$COPPICE_HOME/server.json" | cut -d: -f2); cat stat status`;
  const text = await inPod(replica, script);
  const [user, system] = text.slice(text.indexOf(")")).split(" ").slice(12, 14).map(Number);
  const mibOf = (name) => new RegExp(`${name}:\\s+(\\d+)`).exec(text)[1] / 1024;
  return { cpuMs: 10 * (user + system), mib: mibOf("VmRSS"), peakMib: mibOf("VmHWM") };
}
