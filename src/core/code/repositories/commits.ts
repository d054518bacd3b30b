import { joined } from "../../../sync/bytes.js";
import { GitFailed } from "../../../sync/git.js";
import { emptyTreeOf, isObjectId } from "../../../sync/head.js";
import { quoted } from "../../../sync/store.js";
import type { Versions } from "../../../sync/versions.js";
import { mergeTrees } from "./merge-trees.js";
import { shortName } from "./refs.js";
import { someOf, type Target } from "./target.js";

/** A new commit for HEAD, or why there is none. */
export type Outcome = { commit: string } | { obstacle: string };

const replayedCommits = 1000;
const coppice = "Coppice <push@coppice.invalid>";
const now = () => `${Math.floor(Date.now() / 1000)} +0000`;

/** A merge commit of the workspace's `commit` and the pushed one. `taken` is the last pushed commit that it took in. */
export async function merge(target: Target, commit: string, taken: string): Promise<Outcome> {
  const { git, pushed } = target;
  const common = await git.line("merge-base", commit, pushed.head.commit);
  // If the user has amended or dropped commits since, then that is part of their change.
  const isTakenBase = taken && (await target.contains(commit, taken)) && (await target.contains(taken, common));
  const base = (isTakenBase ? taken : common) || emptyTreeOf(pushed.hash);
  const { edits, conflicts } = await mergeTrees(target, base, commit, pushed.head.commit);
  if (conflicts.length > 0) return { obstacle: `its commits and yours conflict in ${someOf(conflicts)}` };
  const message = `Merge the pushed ${shortName(pushed.head.branch) || "HEAD"}\n`;
  return {
    commit: await write(target, [`committer ${coppice} ${now()}`], message, [commit, pushed.head.commit], edits),
  };
}

/** Replays the commits that `own` names, as input for rev-list, on the pushed one. Like git, it leaves out merges. */
export async function replay(target: Target, own: string): Promise<Outcome> {
  const { git, pushed } = target;
  const list = ["rev-list", "--reverse", "--topo-order", "--no-merges", "--parents", "--ignore-missing", "--stdin"];
  const commits = await git.lines(list, own);
  if (commits.length > replayedCommits) return { obstacle: `it has more than ${replayedCommits} commits to replay` };
  let tip = pushed.head.commit;
  for (const [commit = "", parent = emptyTreeOf(pushed.hash)] of commits.map((line) => line.split(" "))) {
    const [{ edits, conflicts, wasEmpty }, text] = await Promise.all([
      mergeTrees(target, parent, tip, commit),
      git.run(["cat-file", "commit", commit]),
    ]);
    const end = text.indexOf("\n\n");
    const [headers, message] = end < 0 ? [text, ""] : [text.slice(0, end), text.slice(end + 2)];
    if (conflicts.length > 0) {
      const named = `${commit.slice(0, 7)} (${message.split("\n", 1)[0]?.slice(0, 100)})`;
      return { obstacle: `its commit ${named} conflicts with yours in ${someOf(conflicts)}` };
    }
    // The user's history has this change already.
    if (edits.size === 0 && !wasEmpty) continue;
    const header = (name: string) =>
      headers
        .split("\n")
        .filter((line) => line.startsWith(`${name} `))
        .slice(0, 1);
    const committer = /^committer (.*>)/.exec(header("committer")[0] ?? "")?.[1] ?? coppice;
    tip = await write(
      target,
      [...header("author"), `committer ${committer} ${now()}`, ...header("encoding")],
      message,
      [tip],
      edits,
    );
  }
  return { commit: tip };
}

/** Makes a commit with the first parent's files and these edits. Fast-import reads only the trees that change. */
async function write(
  { git }: Target,
  headers: string[],
  message: string,
  parents: string[],
  edits: Versions,
): Promise<string> {
  const ref = "refs/coppice/unsaved";
  const commands = [
    ...[`commit ${ref}`, "mark :1", ...headers, `data ${message.length}`, message],
    ...parents.map((parent, at) => `${at === 0 ? "from" : "merge"} ${parent}`),
    ...[...edits].flatMap(([path, version]) => (version ? [] : `D ${quoted(path)}`)),
    ...[...edits].flatMap(([path, version]) => (version ? `M ${version} ${quoted(path)}` : [])),
    // A ref that is reset to nothing is never written.
    ...["", "get-mark :1", `reset ${ref}`, "", "done"],
  ];
  const options = ["--quiet", "--done", "--date-format=raw-permissive"];
  const commit = (await git.run(["fast-import", ...options], joined(commands, "\n"))).trim();
  if (!isObjectId(commit)) throw new GitFailed(`git fast-import made no commit in ${git.cwd}.`);
  return commit;
}
