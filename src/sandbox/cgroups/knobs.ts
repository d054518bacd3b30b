import type { Resources } from "../machine.js";

export const controllers = ["memory", "cpu", "pids"] as const;
export type Controller = (typeof controllers)[number];
export type Version = 1 | 2;

export const resourceOf = { memory: "memory_bytes", cpu: "cpus", pids: "processes" } as const;

const periodUs = 100_000;

export interface Knob {
  file: string;
  value: string | number;
  /** An error that leaves the guest within the limit all the same. */
  harmless?: string;
}

/** What to write where, to set one limit or lift it. A guest with a memory limit gets no swap to grow into. */
export function knobsFor(controller: Controller, version: Version, resources: Resources): Knob[] {
  const limit = resources[resourceOf[controller]];
  if (controller === "pids") return [{ file: "pids.max", value: limit ?? "max" }];
  if (controller === "cpu") {
    const quota = limit && Math.round(limit * periodUs);
    if (version === 2) return [{ file: "cpu.max", value: `${quota ?? "max"} ${periodUs}` }];
    // v1 refuses a quota above the parent's, which then is the limit.
    return [{ file: "cpu.cfs_quota_us", value: quota ?? -1, harmless: "EINVAL" }];
  }
  if (version === 1) {
    return [
      { file: "memory.swappiness", value: 0 },
      { file: "memory.limit_in_bytes", value: limit ?? -1 },
    ];
  }
  return [
    // A kernel without swap has no such file.
    { file: "memory.swap.max", value: limit === null ? "max" : 0, harmless: "ENOENT" },
    { file: "memory.max", value: limit ?? "max" },
  ];
}

/** The file that counts how often a limit has struck, the line of it that does, and the file with the limit. */
export function gaugeFiles(controller: "memory" | "pids", version: Version) {
  if (controller === "pids") return { events: "pids.events", line: "max", limit: "pids.max" };
  if (version === 2) return { events: "memory.events", line: "oom_kill", limit: "memory.max" };
  return { events: "memory.oom_control", line: "oom_kill", limit: "memory.limit_in_bytes" };
}
