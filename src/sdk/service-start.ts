import { setTimeout as sleep } from "node:timers/promises";
import type { Service, ServiceRequest } from "../contract/services.js";
import type { Workspace } from "./workspace.js";

const listenMs = 20_000;
/** Long enough for a command that cannot start to fail. */
const settleMs = 500;

export interface ServiceStart {
  service: Service;
  failed: boolean;
  /** What is known of its port, in a sentence. */
  port: string | undefined;
  /** The end of its latest run's. */
  log: string[];
  began_ms: number;
}

/** Sets a service, or restarts the one of that name, and watches how its start goes. */
export async function startService(
  workspace: Workspace,
  wanted: ServiceRequest | string,
  onProgress?: (message: string) => void,
): Promise<ServiceStart> {
  const isRestart = typeof wanted === "string";
  const before = !isRestart && wanted.port ? await workspace.checkPort(wanted.port, 0) : undefined;
  const { name, port, exec_id } = await (isRestart
    ? workspace.services.restart(wanted)
    : workspace.services.set(wanted));
  const began_ms = exec_id ? (await workspace.job(exec_id).status()).started_at_ms : Date.now();
  if (port) onProgress?.(`Waiting for port ${port}`);
  const [check] = await Promise.all([port ? workspace.checkPort(port, listenMs) : undefined, sleep(settleMs)]);
  const service = await workspace.services.get(name);
  const failed = service.failures > 0;
  // A run that has only just begun has not yet said why it fails.
  const run = failed ? exec_id : service.exec_id;
  const lines = run
    ? (
        await workspace
          .job(run)
          .log({ from_line: -15 })
          .catch(() => undefined)
      )?.lines
    : [];

  let said = `Port ${port} is listening.`;
  if (!check?.listening) said = `Nothing listens on port ${port} yet.`;
  else if (before?.listening && !before.service)
    said = `Another process listened on port ${port} already, so what answers there may not be ${name}.`;
  else if (failed) said = `What listens on port ${port} may not be ${name}.`;
  return { service, failed, port: check && said, log: (lines ?? []).map(({ text }) => text), began_ms };
}
