import type { CommitsDetails } from "../../../contract/commit-schemas.js";
import { joined } from "../../../sync/bytes.js";
import { pairsOf, readRaw } from "../../../sync/description.js";
import type { Git } from "../../../sync/git.js";
import { isObjectId } from "../../../sync/head.js";
import type { Repository } from "../../../sync/repository.js";
import { negated, revList } from "../../../sync/revisions.js";
import { together } from "../../../sync/together.js";
import type { GuestTree } from "../guest-tree.js";

/** LFS takes no larger blob for a pointer. */
const pointerBytes = 1024;

/** Which of the objects of `revisions` a real filter has made already, so that the client must not filter them again. */
export async function provenanceOf(
  tree: GuestTree,
  repository: Repository,
  git: Git,
  revisions: string[],
): Promise<Pick<CommitsDetails, "fetched" | "stored" | "large_files">> {
  const cloned = tree.base.heads.filter(({ prefix }) => prefix === repository.prefix).map(({ commit }) => commit);
  const ownRevisions = [...revisions, ...negated([...cloned.filter(Boolean), ...(await fetchedTips(git))])];
  const [all, own, pairs] = await together([
    revList(git, revisions),
    revList(git, ownRevisions).then((ids) => new Set(ids)),
    readRaw(tree.site, `${repository.gitDir}/coppice/filtered`),
  ]);
  return {
    fetched: all.filter((id) => !own.has(id)),
    stored: pairsOf(pairs)
      .map(([, stored]) => stored)
      .filter(isObjectId),
    large_files: await largeFiles(repository, git, ownRevisions),
  };
}

/** Where remote-tracking branches are and were, except where the workspace's own `git push` put them. */
async function fetchedTips(git: Git): Promise<string[]> {
  const tips = await git.lines(["for-each-ref", "--format=%(objectname)", "refs/remotes"]);
  if (tips.length === 0) return [];
  const moves = await git.lines(["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "--remotes"]);
  const idIn = (move: string) => move.slice(0, move.indexOf(" "));
  const own = new Set(moves.filter((move) => move.endsWith(" update by push")).map(idIn));
  return [...tips, ...moves.map(idIn)].filter((id) => !own.has(id));
}

/** Where the workspace runs LFS itself, a new pointer's file is only there. It becomes a blob in the scratch. */
async function largeFiles({ commonDir }: Repository, git: Git, revisions: string[]): Promise<[string, string][]> {
  const dir = `${commonDir}/lfs/objects`;
  if ((await git.site.call("list", { path: dir })).length === 0) return [];
  const small = await revList(git, revisions, "--objects", "--no-object-names", `--filter=blob:limit=${pointerBytes}`);
  const objects = await git.run(["cat-file", "--batch"], joined(small, "\n"));
  const pointers = /^(\w+) blob \d+\nversion https:\/\/git-lfs\.github\.com\/spec\/v1\noid sha256:([0-9a-f]{64})\n/gm;
  const found: { pointer: string; name: string }[] = [];
  for (const [, pointer = "", oid = ""] of objects.matchAll(pointers))
    found.push({ pointer, name: `${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}` });
  const present = new Set(await git.site.call("present", { root: dir, paths: found.map(({ name }) => name) }));
  const here = found.filter(({ name }) => present.has(name));
  const ids = await git.with({ GIT_WORK_TREE: dir }, dir).lines(
    ["hash-object", "-w", "--no-filters", "--stdin-paths"],
    joined(
      here.map(({ name }) => name),
      "\n",
    ),
  );
  return here.map(({ pointer }, at) => [pointer, ids[at] ?? ""]);
}
