import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { guestIds } from "./layout.js";
import { findProgram } from "./programs.js";

/** The host's ids for a guest's user 1 and group 1. The rest follow them. */
export interface SubordinateIds {
  uid: number;
  gid: number;
  count: number;
}

/** A line of /etc/subuid or /etc/subgid. In both, the owner is a user. */
interface Grant {
  owner: string;
  first: number;
  count: number;
}

/** A guest's root is the user, and takes none. */
const count = guestIds - 1;
/** Where useradd starts to hand them out. */
const lowest = 100_000;
const kinds = ["uid", "gid"] as const;
const mapper = (kind: string) => findProgram(`new${kind}map`, process.env.PATH);

function grantsOf(kind: string): Grant[] {
  try {
    return [...readFileSync(`/etc/sub${kind}`, "utf8").matchAll(/^([^:#\n]+):(\d+):(\d+)$/gm)].map(
      ([, owner = "", first, count]) => ({ owner, first: Number(first), count: Number(count) }),
    );
  } catch {
    return [];
  }
}

/** What an id of a process's user namespace is outside it, if a line of the map starts at that id. */
function outerId(pid: number | "self", kind: string, inner: number): number | undefined {
  const line = new RegExp(`^ *${inner} +(\\d+) `, "m").exec(readFileSync(`/proc/${pid}/${kind}_map`, "utf8"));
  return line ? Number(line[1]) : undefined;
}

/** The normal user who runs this, whom the keeper's namespace shows as root. */
function hostUser(): { uid: string; name: string | undefined } {
  const uid = String(process.geteuid?.() || outerId("self", "uid", 0));
  const { status, stdout } = spawnSync("/usr/bin/id", ["-nu", uid], { encoding: "utf8" });
  return { uid, name: status === 0 ? stdout.trim() : undefined };
}

/** The ids that a keeper's namespace has. */
export function mappedIds(pid: number | "self"): SubordinateIds | undefined {
  const [uid, gid] = kinds.map((kind) => outerId(pid, kind, 1));
  return uid && gid ? { uid, gid, count } : undefined;
}

export const spanOf = (first: number) => `${first}-${first + count - 1}`;

/** The ids that this user may map, which must be `wanted` if that is given; or else why not, and the cure. */
export function findIds(wanted?: SubordinateIds): { ids: SubordinateIds } | { ids?: undefined; cure: string } {
  const user = hostUser();
  if (!user.name)
    return { cure: `Subordinate ids need an account, and uid ${user.uid} has none. Add one with useradd` };
  const grants = { uid: grantsOf("uid"), gid: grantsOf("gid") };
  const [uid, gid] = kinds.map((kind) => {
    const own = grants[kind].filter(({ owner }) => owner === user.name || owner === user.uid);
    const starts = wanted ? [wanted[kind]] : own.map(({ first }) => first);
    return starts.find((start) => own.some((grant) => grant.first <= start && start + count <= endOf(grant)));
  });
  const cures: string[] = [];
  if (!kinds.every(mapper)) cures.push("newuidmap or newgidmap is missing. Install them: sudo apt-get install uidmap");
  if (!uid || !gid) {
    const lacking = kinds.filter((kind) => !{ uid, gid }[kind]);
    const free = firstFree([...grants.uid, ...grants.gid]);
    const flags = lacking.map((kind) => `--add-sub${kind}s ${spanOf(wanted?.[kind] ?? free)}`);
    cures.push(
      `${user.name} lacks ${wanted ? "that range" : "a range of 65,535 ids"} in ` +
        `${lacking.map((kind) => `/etc/sub${kind}`).join(" and ")}. Add it: sudo usermod ${flags.join(" ")} ${user.name}`,
    );
  }
  return uid && gid && cures.length === 0 ? { ids: { uid, gid, count } } : { cure: cures.join("; and ") };
}

const endOf = ({ first, count }: Grant) => first + count;

function firstFree(grants: Grant[]): number {
  let start = lowest;
  for (const grant of grants.sort((a, b) => a.first - b.first)) {
    if (grant.first < start + count) start = Math.max(start, endOf(grant));
  }
  return start;
}

export class IdsRefused extends Error {}

/** Gives a new user namespace this user as its root, and `ids` after that. */
export function mapIds(pid: number, ids: SubordinateIds): void {
  const own = { uid: process.geteuid?.(), gid: process.getegid?.() };
  for (const kind of kinds) {
    const args = [pid, 0, own[kind], 1, 1, ids[kind], ids.count].map(String);
    const { status, stderr, error } = spawnSync(mapper(kind) ?? `new${kind}map`, args, { encoding: "utf8" });
    if (status === 0) continue;
    throw new IdsRefused(
      `new${kind}map failed (${error?.message ?? stderr.trim()}). It is setuid: start the server with your own ` +
        "primary group, and without no_new_privs, which systemd's NoNewPrivileges sets.",
    );
  }
}
