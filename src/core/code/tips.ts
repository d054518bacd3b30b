import { joined, textOf } from "../../sync/bytes.js";
import { pairsOf } from "../../sync/description.js";
import { isObjectId } from "../../sync/head.js";
import type { Repository } from "../../sync/repository.js";
import { together } from "../../sync/together.js";
import type { GuestTree } from "./guest-tree.js";
import { readDescriptions } from "./repositories/description.js";

export interface Tip {
  name: string;
  id: string;
}

/** The branches, worktrees and stashes with commits that are neither under HEAD, nor from the push, nor on a remote. */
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

async function tipsIn({ git, prefix }: Repository, pushed: string[]): Promise<Tip[]> {
  const stashLog = ["--walk-reflogs", "--no-show-signature", "--ignore-missing", "--format=%H %gd", "refs/stash", "--"];
  const [branches, stashes, worktrees] = await together([
    git.lines(["for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads"]),
    git.lines(["log", ...stashLog]),
    git.run(["worktree", "list", "--porcelain"]),
  ]);
  const detached = [...worktrees.matchAll(/^worktree (.*)\nHEAD (\w+)\ndetached$/gm)].map(
    ([, dir, id]) => `${id} ${dir}`,
  );
  const tips = [...branches, ...detached, ...stashes]
    .map((line) => ({ id: line.slice(0, line.indexOf(" ")), name: textOf(line.slice(line.indexOf(" ") + 1)) }))
    .filter(({ id }) => isObjectId(id));
  if (tips.length === 0) return [];
  const revisions = [...tips.map(({ id }) => id), ...["HEAD", ...pushed].map((covered) => `^${covered}`)];
  const own = new Set(
    await git.lines(["rev-list", "--ignore-missing", "--stdin", "--not", "--remotes", "--"], joined(revisions, "\n")),
  );
  const place = prefix ? ` in ${textOf(prefix.slice(0, -1))}` : "";
  return tips.filter(({ id }) => own.has(id)).map(({ id, name }) => ({ id, name: name + place }));
}
