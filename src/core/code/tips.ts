import { textOf } from "../../sync/bytes.js";
import { pairsOf } from "../../sync/description.js";
import { isObjectId } from "../../sync/head.js";
import type { Repository } from "../../sync/repository.js";
import { together } from "../../sync/together.js";
import { existingWorktrees } from "../../sync/worktrees.js";
import { otherWork } from "./commits/other-work.js";
import type { GuestTree } from "./guest-tree.js";
import { readDescriptions } from "./repositories/description.js";

export interface Tip {
  name: string;
  /** Its commit. Empty where uncommitted work lies on that, which therefore never counts as pulled. */
  id: string;
}

/** The branches, worktrees and stashes with work that is neither under HEAD, nor from the push, nor on a remote. */
export async function ownTips(tree: GuestTree): Promise<Tip[]> {
  const { base, store } = tree;
  const { repositories } = await tree.scan();
  const described = base.repositories ? await readDescriptions(store, base.repositories) : [];
  const tips = repositories.map((repository) => {
    const isIt = ({ prefix }: { prefix: string }) => prefix === repository.prefix;
    const refs = pairsOf(described.find(isIt)?.files.refs ?? "").map(([id]) => id);
    return tipsIn(repository, [...refs, base.heads.find(isIt)?.commit ?? ""].filter(Boolean));
  });
  return (await together(tips)).flat();
}

async function tipsIn(repository: Repository, pushed: string[]): Promise<Tip[]> {
  const { git, gitDir, prefix } = repository;
  const others = (await existingWorktrees(repository)).filter((worktree) => worktree.gitDir !== gitDir);
  const place = prefix ? ` in ${textOf(prefix.slice(0, -1))}` : "";
  return (await otherWork(git, others, ["HEAD", ...pushed])).map(({ kind, name, commit, uncommitted }) => ({
    name: `the ${kind} ${kind === "stash" ? `"${name}"` : name}${place}`,
    id: !uncommitted && isObjectId(commit) ? commit : "",
  }));
}
