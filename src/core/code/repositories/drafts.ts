import { setTimeout } from "node:timers/promises";
import { refusal } from "../../../contract/errors.js";
import type { Target } from "./target.js";

const lockWaitMs = 2000;

/** Waits a moment for another git to let go of one of its files. */
export async function waitForLock({ site }: Target, path: string, done: string): Promise<void> {
  const lock = `${path}.lock`;
  for (const until = Date.now() + lockWaitMs; await site.call("stat", { path: lock }); await setTimeout(50))
    if (Date.now() > until)
      throw refusal("git_failed", {
        detail: `Another git has locked ${lock} in the workspace. ${done}`,
        remedy: "Let it finish, or delete that file if no git is running there. Then push again.",
      });
}

export const unfinished = "The files have arrived, and the next push finishes the rest.";

/**
 * Changes one of git's files in one step. `edit` works on a copy, so that a push which is cut leaves no lock behind, and
 * says whether it has changed it. False if someone else wrote the file meanwhile.
 */
export async function editFile(
  target: Target,
  path: string,
  edit: (draft: string) => Promise<boolean>,
): Promise<boolean> {
  const { site } = target;
  const draft = `${target.gitDir}/coppice/draft`;
  await site.call("makeDirectories", { paths: [`${target.gitDir}/coppice`] });
  const stamp = await site.call("makeDraft", { path, draft });
  try {
    if (!(await edit(draft))) return true;
    await waitForLock(target, path, unfinished);
    return (await site.call("commitDraft", { path, draft, stamp })) === "done";
  } finally {
    await site.call("remove", { paths: [draft] });
  }
}

/** Repeats a step for as long as someone else gets in between. */
export async function untilUndisturbed<Result>(step: () => Promise<Result | false>): Promise<Result> {
  for (let left = 10; left > 0; left--) {
    const result = await step();
    if (result !== false) return result;
  }
  throw refusal("git_failed", {
    detail: `Another git keeps changing the workspace's repository. ${unfinished}`,
    remedy: "Push again once it has finished.",
  });
}
