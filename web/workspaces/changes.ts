import { count, someOf } from "../../src/contract/wording.js";
import type { Workspace } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { toast } from "../ui/toasts.js";

export type Named = { id: string; name: string };

const atOnce = 4;

export const nameOf = (targets: Named[]) =>
  targets.length === 1 ? (targets[0]?.name ?? "") : count(targets.length, "workspace");

/** Changes each, a few at a time. One that is refused stops no other. Resolves to the news, if any was changed. */
export async function changeEach(targets: Named[], done: string, change: (workspace: Workspace) => Promise<unknown>) {
  const waiting = [...targets];
  const failures = new Map<Named, Error>();
  async function work() {
    for (let target = waiting.shift(); target; target = waiting.shift()) {
      const tried = target;
      await change(client.workspace(tried.id)).catch((error) => failures.set(tried, error));
    }
  }
  await Promise.all(Array.from({ length: atOnce }, work));
  const [failure] = failures.values();
  if (failure && failures.size === targets.length) throw failure;
  if (failure) {
    const names = [...failures.keys()].map(({ name }) => name);
    toast(new Error(`Not ${done.toLowerCase()}: ${someOf(names, 5)}.`));
    toast(failure);
  }
  return `${done} ${nameOf(targets.filter((target) => !failures.has(target)))}.`;
}

export const pauseEach = (targets: Named[]) => changeEach(targets, "Paused", (workspace) => workspace.pause());

export const archiveEach = (targets: Named[]) =>
  changeEach(targets, "Archived", (workspace) => workspace.archive({ pause: true }));

export const unarchiveEach = (targets: Named[]) =>
  changeEach(targets, "Unarchived", (workspace) => workspace.unarchive());
