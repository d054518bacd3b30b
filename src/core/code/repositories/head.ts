import { joined, textOf } from "../../../sync/bytes.js";
import { grouped, pairsOf } from "../../../sync/description.js";
import { type Head, headOf, isObjectId, isSameHead } from "../../../sync/head.js";
import { merge, replay } from "./commits.js";
import { asideName, readRefs, reflogMessage, shortName } from "./refs.js";
import { type Mode, printable, type Target } from "./target.js";

/** What git keeps while it waits for someone to go on. */
const operations = new Map([
  ["rebase-merge", "rebase"],
  ["rebase-apply", "rebase"],
  ["MERGE_HEAD", "merge"],
  ["CHERRY_PICK_HEAD", "cherry-pick"],
  ["REVERT_HEAD", "revert"],
  ["sequencer", "cherry-pick"],
  ["BISECT_START", "bisect"],
]);

const rememberedHeads = 1000;

export interface HeadPlan {
  from: Head;
  /** The same as `from` if HEAD stays. */
  to: Head;
  /** Whether `to` contains the pushed commit. */
  contained: boolean;
  /** An operation is in progress, so the index stays too. */
  isBusy?: boolean;
  /** The workspace's commits that keep a plain push out. */
  dropped?: string[];
  /** Why HEAD stays without the pushed commit. */
  obstacle?: string;
  /** HEAD moves only once commits are made. */
  makeCommits?(): Promise<HeadPlan>;
}

const lineOf = ({ commit, branch }: Head) => `${commit} ${branch}\n`;
const headsIn = (lines: string): Head[] =>
  pairsOf(lines).flatMap(([commit, branch]) => (!commit || isObjectId(commit) ? { commit, branch } : []));

/** The pushed HEADs that the workspace's has taken in, the latest last. */
function takenHeads({ last }: Target, now: Head): Head[] {
  // Without `taken`, HEAD has followed every push.
  const taken = headsIn(
    last.taken || (last.head || last.branch ? lineOf({ commit: last.head, branch: last.branch }) : ""),
  );
  return [...taken, ...headsIn(last["next-head"]).filter((head) => isSameHead(head, now))];
}

/** The latest of these commits that the user's HEAD has under another id, as after a pull through their filters. */
async function lastPulled(target: Target, revisions: string): Promise<{ commit: string; home: string } | undefined> {
  const homes = grouped(pairsOf(target.pushed.files.rewritten));
  if (homes.size === 0) return undefined;
  for (const commit of await target.git.lines(["rev-list", "--topo-order", "--ignore-missing", "--stdin"], revisions))
    for (const home of homes.get(commit) ?? [])
      if (await target.contains(target.pushed.head.commit, home)) return { commit, home };
  return undefined;
}

/** Decides what happens to HEAD, and changes nothing. */
export async function planHead(target: Target, mode: Mode): Promise<HeadPlan> {
  const { git, site, last } = target;
  const pushed = target.pushed.head;
  const [from, names] = await Promise.all([headOf(git), site.call("list", { path: target.gitDir })]);
  const moveTo = (commit: string, branch = from.branch): HeadPlan => ({
    from,
    to: { commit, branch },
    contained: true,
  });
  const stay = (more: Partial<HeadPlan>): HeadPlan => ({ from, to: from, contained: false, ...more });
  if (target.isNew || mode === "force") return moveTo(pushed.commit, pushed.branch);

  const operation = [...operations].find(([file]) => names.includes(file))?.[1];
  // A rebase may yet be aborted, so the commit that it stands on says nothing.
  if (operation)
    return stay({ isBusy: true, contained: isSameHead(from, pushed), obstacle: `a ${operation} is in progress there` });
  if (isSameHead(from, pushed)) return moveTo(from.commit);

  const history = takenHeads(target, from);
  const notOwn = [pushed, ...history].flatMap(({ commit }) => (commit ? `^${commit}` : []));
  const pulled = await lastPulled(target, joined([from.commit || pushed.commit, ...notOwn], "\n"));
  if (pulled) notOwn.push(`^${pulled.commit}`);
  const isPulledSince = pulled && !(await target.contains(history.at(-1)?.commit ?? "", pulled.home));
  const taken = isPulledSince
    ? { commit: pulled.commit, branch: history.at(-1)?.branch ?? from.branch }
    : history.at(-1);
  const ownOf = (commit: string) => joined([commit, ...notOwn], "\n");
  const ownCommits = async (commit: string) => {
    // What a clone started with is no work of the workspace.
    const log = [
      "log",
      "--no-show-signature",
      "--ignore-missing",
      "--stdin",
      "-n20",
      "--format=%h %s",
      ...(taken ? [] : ["--not", "--remotes"]),
      "--",
    ];
    return commit ? (await git.lines(log, ownOf(commit))).slice(0, 20).map((line) => printable(line, 100)) : [];
  };

  if (taken ? isSameHead(from, taken) : (await ownCommits(from.commit)).length === 0) {
    if (!pushed.branch || pushed.branch === from.branch) return moveTo(pushed.commit, pushed.branch);
    const { ids, inUse } = await readRefs(target);
    const tip = ids.get(pushed.branch) ?? "";
    const name = shortName(pushed.branch);
    if (inUse.has(pushed.branch)) return stay({ obstacle: `another of its worktrees has ${name} checked out` });
    const own = await ownCommits(tip);
    const canSwitch =
      own.length === 0 && (tip !== "" || !pushed.commit || !ids.has(`refs/${asideName(pushed.branch)}`));
    return canSwitch ? moveTo(pushed.commit, pushed.branch) : stay({ obstacle: `its own ${name} is in the way` });
  }

  const [isAhead, isBehind, hasTaken, isKept] = await Promise.all([
    target.contains(from.commit, pushed.commit),
    target.contains(pushed.commit, from.commit),
    target.contains(from.commit, taken?.commit ?? ""),
    target.contains(pushed.commit, taken?.commit ?? ""),
  ]);
  // If the user has gone back, HEAD still has what they dropped.
  if (isAhead && (isKept || !hasTaken || mode !== "rebase" || !pushed.commit)) return moveTo(from.commit);

  const isUsersBranch = [pushed.branch, taken?.branch].includes(from.branch) && (from.branch !== "" || hasTaken);
  const isNews = pushed.commit !== taken?.commit;
  const isOtherBranch = !isUsersBranch && pairsOf(target.pushed.files.refs).some(([, ref]) => ref === from.branch);
  if (isBehind && (mode !== "plain" || (isNews && (isUsersBranch || (hasTaken && !isOtherBranch)))))
    return moveTo(pushed.commit);

  const own = await ownCommits(from.commit);
  if (mode === "plain") {
    if (own.length === 0) return stay({ obstacle: "it was moved there" });
    const dropped = isUsersBranch && pushed.commit !== last.head ? own : [];
    return stay({ obstacle: "it has commits of its own", dropped });
  }
  if (own.length === 0) return moveTo(pushed.commit);
  const makeCommits = async () => {
    const made = await (mode === "merge"
      ? merge(target, from.commit, taken?.commit ?? "")
      : replay(target, ownOf(from.commit)));
    return "commit" in made ? moveTo(made.commit) : stay(made);
  };
  return stay({ makeCommits });
}

/** False if someone else has moved HEAD since the plan. */
export async function moveHead(target: Target, { from, to }: HeadPlan): Promise<boolean> {
  const { git } = target;
  if (isSameHead(from, to)) return true;
  if (!target.isNew && !isSameHead(await headOf(git), from)) return false;
  if (isSameHead(to, target.pushed.head)) await target.record({ "next-head": lineOf(to) });
  const ref = to.branch || "HEAD";
  const old = to.branch && to.branch !== from.branch ? "" : ` ${from.commit}`;
  const command = to.commit ? `update ${ref} ${to.commit}${old.trimEnd()}` : `delete ${ref}${old.trimEnd()}`;
  await git.run(["update-ref", "--no-deref", ...reflogMessage, "--stdin"], `${command}\n`);
  if (to.branch && to.branch !== from.branch)
    await git.run(["symbolic-ref", ...reflogMessage, "HEAD", textOf(to.branch)]);
  return true;
}

export async function recordHead(target: Target, { from, contained, isBusy }: HeadPlan): Promise<void> {
  const { head } = target.pushed;
  const earlier = takenHeads(target, from);
  const taken = contained && !isBusy ? [...earlier.filter((each) => !isSameHead(each, head)), head] : earlier;
  // An empty line says that none was taken.
  const lines = taken.slice(-rememberedHeads).map(lineOf).join("") || "\n";
  await target.record({ taken: lines, "next-head": "", head: head.commit, branch: head.branch });
}

/** Forgets an operation in progress. */
export async function endOperations({ site, gitDir }: Target): Promise<void> {
  const others = ["MERGE_MSG", "MERGE_MODE", "REBASE_HEAD", "AUTO_MERGE", "BISECT_LOG"];
  await site.call("remove", { paths: [...operations.keys(), ...others].map((name) => `${gitDir}/${name}`) });
}
