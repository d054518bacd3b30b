import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { isAlive, recordedProcess } from "../../src/sandbox/linux/process-id.js";

function attempt(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const namespaceOf = (pid) => attempt(() => readlinkSync(`/proc/${pid}/ns/mnt`));

/**
 * The processes in a home's keeper's namespace, and their descendants: the server, the supervisor and the guests.
 * Tests kill these, so a keeper whose pid has gone to another process must give none.
 */
export function processesOf(home) {
  const keeper = recordedProcess(join(home, "keeper.json"));
  const namespace = keeper && namespaceOf(keeper.pid);
  if (!namespace || !isAlive(keeper)) return [];
  if (["self", 1, 2].some((pid) => namespaceOf(pid) === namespace))
    throw new Error("The keeper is in the host's namespace.");
  const found = readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && namespaceOf(pid) === namespace);
  for (const pid of found) {
    const children = attempt(() => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g)) ?? [];
    found.push(...children.filter((child) => !found.includes(child)));
  }
  return found.map(Number);
}
