import { count, shellWords } from "../../../contract/wording.js";
import type { PulledBranch } from "../branch.js";
import { shown, some } from "../summaries.js";

/** How the reader asks for a merge into the working tree, and for a pull of another ref. */
export interface Phrases {
  apply: string;
  pull(ref: string): string;
}

export const commandPhrases = (name: string, dir: string): Phrases => ({
  apply: "--apply",
  pull: (ref) => shellWords(["coppice", "pull", name, ...(dir === "." ? [] : [dir]), `--ref=${ref}`]),
});

export const toolPhrases: Phrases = {
  apply: "`apply`",
  pull: (ref) => `pull_code with \`ref\` ${JSON.stringify(ref)}`,
};

const short = (commit: string) => commit.slice(0, 12);
const listed = 20;

export function branchSummary(pulled: PulledBranch, phrases: Phrases): string {
  const { branch, commit, outcome, uncommitted, pushed_edits, mixed, rewritten, submodules_left_out, other_work } =
    pulled;
  const state = { created: "is new, at", updated: "has moved to", unchanged: "was already at" }[outcome];
  return [
    `The branch ${branch} ${state} ${short(commit)}.${uncommitted ? " Its last commit holds the uncommitted work." : ""}`,
    pushed_edits && `Your own edits, which came with a push, are apart from that work, in ${short(pushed_edits)}.`,
    mixed.length > 0 && `The workspace's commits may hold edits that you pushed uncommitted, in ${some(mixed)}.`,
    rewritten > 0 &&
      `Your git's filters or line-end settings gave ${count(rewritten, "commit")} other ids than in the workspace.`,
    ...pulled.submodules.map(
      ({ path, commit }) => `The submodule ${shown(path)} has its work, up to ${short(commit)}.`,
    ),
    submodules_left_out.length > 0 &&
      `Not on it: the changes and commits inside ${some(submodules_left_out)}. Bring those files with ${phrases.apply}.`,
    ...other_work.slice(0, listed).map(({ kind, name, ref, uncommitted }) => {
      const what = `the ${kind} ${shown(name)}${uncommitted ? ", with uncommitted work" : ""}`;
      return `Not on it: ${what}. Bring it with ${phrases.pull(ref)}`;
    }),
    other_work.length > listed &&
      `Not on it either: ${other_work.length - listed} more branches, stashes or worktrees.`,
  ]
    .filter(Boolean)
    .join("\n");
}
