import { readFileSync } from "node:fs";
import { findOwnCgroups } from "../../src/sandbox/cgroups/own-cgroups.js";

/** The directories of a process's cgroups. None once it has ended. */
export function cgroupsOf(pid) {
  try {
    const membership = readFileSync(`/proc/${pid}/cgroup`, "utf8");
    return [...findOwnCgroups(membership, readFileSync("/proc/self/mountinfo", "utf8")).values()];
  } catch {
    return [];
  }
}
