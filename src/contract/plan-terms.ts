import { size } from "./wording.js";

export const planRefusals = {
  emergency_stop: { status: 503, remedy: "Files are kept. An administrator lifts it with `coppice estop --lift`." },
  account_disabled: { status: 403, remedy: "Files are kept. An administrator can run `coppice user enable`." },
} as const;

const MiB = 2 ** 20;

interface Term {
  /** Names its option, and its setting. */
  word: string;
  about: string;
  kind: "count" | "size" | "fraction";
  least: number;
  most: number;
}

const count = { kind: "count", least: 0, most: 1_000_000 } as const;
const bytes = { kind: "size", most: 2 ** 50 } as const;

/** An account's limits. The container runtime starts inside the last three, and needs their least values itself. */
export const planTerms = {
  max_workspaces: { word: "workspaces", about: "workspaces that are not archived", ...count },
  max_concurrent: { word: "running", about: "workspaces that run at once", ...count },
  exec_max_concurrent: { word: "commands", about: "commands and terminals at once", ...count },
  disk_bytes: { word: "disk", about: "disk for all workspaces and their history", ...bytes, least: 0 },
  memory_bytes: { word: "memory", about: "memory for each workspace", ...bytes, least: 32 * MiB },
  cpus: { word: "cpus", about: "CPUs for each workspace", kind: "fraction", least: 0.1, most: 1024 },
  processes: { word: "processes", about: "processes and threads in each workspace", ...count, least: 32 },
} as const satisfies Record<string, Term>;

export type LimitName = keyof typeof planTerms;
export const limitNames = Object.keys(planTerms) as LimitName[];

export const eachLimit = <Value>(valueFor: (name: LimitName) => Value) =>
  Object.fromEntries(limitNames.map((name) => [name, valueFor(name)])) as Record<LimitName, Value>;

export type Range = Pick<Term, "kind" | "least" | "most">;
export const creditRange: Range = { kind: "fraction", least: 0, most: 1e9 };

/** An amount as people write it, such as `8`, `0.5` or `2G`. Undefined unless it is in the range. */
export function parseAmount(text: string, { kind, least, most }: Range): number | undefined {
  const [, digits, unit] = /^(\d+(?:\.\d+)?) ?(?:([KMGT])(?:i?B)?)?$/i.exec(text) ?? [];
  if (unit && kind !== "size") return undefined;
  const amount = unit ? Math.round(Number(digits) * 1024 ** ("KMGT".indexOf(unit.toUpperCase()) + 1)) : Number(digits);
  return amount >= least && amount <= most && (kind === "fraction" || Number.isInteger(amount)) ? amount : undefined;
}

/** What `parseAmount` takes, in words. */
export function describeRange({ kind, least, most }: Range): string {
  if (kind === "size") return `a size such as 512M or 20G${least > 0 ? `, of at least ${size(least)}` : ""}`;
  return `a ${kind === "count" ? "whole " : ""}number from ${least} to ${most}`;
}

export const noRoomRemedy =
  "Cancel a job, or pause the workspace, which ends its processes, empties /dev/shm and keeps its files. An administrator can raise the limit.";

export function describeAmount(name: LimitName, value: number | null): string {
  if (value === null) return "unlimited";
  return planTerms[name].kind === "size" ? size(value) : String(value);
}

/** For the limits that are on the account as a whole. */
export const usedOfLimits = (
  inUse: Record<"live_workspaces" | "active_leases" | "running" | "disk_bytes", number>,
): Partial<Record<LimitName, number>> => ({
  max_workspaces: inUse.live_workspaces,
  max_concurrent: inUse.active_leases,
  exec_max_concurrent: inUse.running,
  disk_bytes: inUse.disk_bytes,
});

/** The limits that a workspace ran into, as a clause for each. */
export function describeExceeded({ memory_bytes, processes }: { memory_bytes?: number; processes?: number } = {}) {
  return [
    ...(memory_bytes ? [`out of memory: a process was killed at the workspace's limit of ${size(memory_bytes)}`] : []),
    ...(processes ? [`a process could not start: the workspace's limit is ${processes} processes and threads`] : []),
  ];
}
