import type { Container, Member } from "../linux/container.js";
import { poll } from "../linux/poll.js";

/** A parent that waits in vfork for a stopped child never stops itself, and writes nothing either. */
const patienceMs = 2000;

/** Parents before their children. */
function topDown(members: Member[]): Member[] {
  const byPid = new Map(members.map((member) => [member.pid, member]));
  const ordered = new Set<Member>();
  for (const member of members) {
    const line: Member[] = [];
    for (let next: Member | undefined = member; next && !ordered.has(next) && line.length <= members.length; ) {
      line.push(next);
      next = byPid.get(next.parent);
    }
    for (const ancestor of line.reverse()) ordered.add(ancestor);
  }
  return [...ordered];
}

/**
 * Stops every process, with signals, since a normal user may have no cgroup to freeze. Parents stop first and go on
 * last, so a shell never sees its child stopped. What was stopped already stays so.
 */
export async function whileStopped(container: Container, work: () => Promise<void>): Promise<void> {
  const stopped = new Set<number>();
  const stop = (isPatient: boolean) => {
    const moving = topDown(container.members()).filter(({ pid }) => !container.isStill(pid));
    const pids = new Set(moving.map(({ pid }) => pid));
    // A parent that has its signal, and has not run since, would still return from its wait with the child's stop.
    for (const { pid } of moving.filter(({ parent }) => !isPatient || !pids.has(parent))) {
      stopped.add(pid);
      container.signal(pid, "SIGSTOP");
    }
    return moving.length === 0;
  };
  try {
    if (!(await poll(() => stop(true), patienceMs / 2))) await poll(() => stop(false), patienceMs / 2);
    await work();
  } finally {
    for (const pid of [...stopped].reverse()) container.signal(pid, "SIGCONT");
  }
}

/** For a guest that a server left stopped when it died. */
export function thaw(container: Container): void {
  for (const { pid } of topDown(container.members()).reverse()) container.signal(pid, "SIGCONT");
}
