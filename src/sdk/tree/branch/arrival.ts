import { codeLimits } from "../../../contract/code.js";
import type { CommitsDetails, CommitsPack, CommitsRequest } from "../../../contract/commit-schemas.js";
import { Refusal, refusal } from "../../../contract/errors.js";
import { rawOf, textOf } from "../../../sync/bytes.js";
import { isSafe } from "../../../sync/paths.js";
import { Repository } from "../../../sync/repository.js";
import { existingCommits, gitlink, isGitlink } from "../../../sync/revisions.js";
import { idOf, type Versions } from "../../../sync/versions.js";
import type { Workspace } from "../../workspace.js";
import { Quarantine } from "./quarantine.js";
import { type Links, Rewrite } from "./rewrite.js";

export interface Pull {
  workspace: Workspace;
  /** The top of the user's working tree. */
  root: string;
  scratch: string;
  signal: AbortSignal | undefined;
}

/** One repository's part of a pull, in quarantine, as the user's git would have committed it. */
export interface Arrival {
  quarantine: Quarantine;
  about: CommitsPack;
  details: CommitsDetails;
  rewrite: Rewrite;
  /** By their raw paths in this repository. */
  submodules: Map<string, Arrival>;
  /** The raw paths, from the top, of submodules whose work could not come. */
  leftOut: string[];
}

/** An arrival after those of its submodules, at any depth. */
export const withSubmodules = (arrival: Arrival): Arrival[] => [
  ...[...arrival.submodules.values()].flatMap(withSubmodules),
  arrival,
];

/** The commits at home that hold the two kinds of uncommitted work, where there is any. */
export function uncommittedOf({ about, details, rewrite }: Arrival) {
  const { head = "", pushed_edits = about.tip } = details;
  const [last = "", pushed = "", tip = ""] = [head, pushed_edits, about.tip].map((id) => rewrite.homeOf(id));
  return { pushed: pushed === last ? undefined : pushed, work: tip === pushed ? undefined : tip };
}

/** Changes nothing in the user's repositories, except that LFS stores the files that it is given. */
export async function arrive(pull: Pull, repository: Repository, request: CommitsRequest): Promise<Arrival> {
  const { workspace, scratch, signal } = pull;
  const quarantine = await Quarantine.open(repository, scratch);
  const haves = await repository.git.lines(["rev-list", "--all", `--max-count=${codeLimits.haves}`]);
  const { about, pack } = await workspace.code.commits({ ...request, haves, details: true, signal });
  const hash = about.tip.length === 64 ? "sha256" : "sha1";
  if (hash !== repository.hash) {
    await pack[Symbol.asyncIterator]().return?.();
    const detail = `The workspace's repository has ${hash} ids, and the one in ${repository.git.cwd} has ${repository.hash} ids.`;
    throw refusal("no_repository", { detail, remedy: "Git cannot mix the two. Pull with apply." });
  }
  const details = await quarantine.receive({ about, pack });
  const rewrite = await Rewrite.of(quarantine, about.workspace_id, about.tip, details);
  const arrival: Arrival = { quarantine, about, details, rewrite, submodules: new Map(), leftOut: [] };
  await addSubmodules(pull, arrival, Boolean(request.ref));
  await rewrite.run(linksOf(arrival), signal);
  return arrival;
}

/** With `onlyCommits`, what the submodules have checked out is another branch's, and does not come. */
async function addSubmodules(pull: Pull, arrival: Arrival, onlyCommits: boolean): Promise<void> {
  const { repository } = arrival.quarantine;
  const wanted = new Map(arrival.details.submodules.map((path) => [path, new Set<string>()]));
  for (const { path, version } of arrival.rewrite.newFiles)
    if (isGitlink(version)) wanted.set(path, (wanted.get(path) ?? new Set<string>()).add(idOf(version)));
  if (wanted.size === 0) return;
  const own = await submodulesOf(pull.root, repository, [...wanted.keys()]);

  for (const [path, ids] of wanted) {
    const inner = own.get(path);
    const also = [...ids].slice(-codeLimits.haves);
    const request = { repository: textOf(repository.prefix + path), also, ref: onlyCommits ? also.at(-1) : undefined };
    const brought = inner && (!onlyCommits || request.ref) && (await arrive(pull, inner, request).catch(unlessAbsent));
    if (brought) arrival.submodules.set(path, brought);
    const here = inner && (await existingCommits(brought ? brought.quarantine.git : inner.git, [...ids]));
    if (here?.size !== ids.size || (!brought && arrival.details.submodules.includes(path)))
      arrival.leftOut.push(repository.prefix + path);
  }
}

function unlessAbsent(error: unknown): undefined {
  if (!(error instanceof Refusal && ["no_repository", "ref_not_found"].includes(error.code))) throw error;
}

/** The workspace names the paths, so only those count at which the user's own index has a submodule. */
async function submodulesOf(root: string, { git, prefix }: Repository, paths: string[]) {
  const entries = (await git.list(["ls-files", "-sz"])).filter(isGitlink);
  const linked = new Set(entries.map((entry) => entry.slice(entry.indexOf("\t") + 1)));
  const named = paths.filter((path) => linked.has(path) && isSafe(path) && rawOf(textOf(path)) === path);
  const found = new Map<string, Repository | undefined>();
  for (const path of await git.site.call("withGit", { root: git.cwd, paths: named }))
    found.set(path, await Repository.open(git.site, root, `${prefix}${path}/`));
  return found;
}

function linksOf({ quarantine, details, submodules }: Arrival): Links {
  return {
    versionOf: ({ path, version }) =>
      `${gitlink} ${submodules.get(path)?.rewrite.homeOf(idOf(version)) ?? idOf(version)}`,
    async uncommittedIn(commit) {
      const versions: Versions = new Map();
      for (const [path, inner] of submodules) {
        const { pushed, work } = uncommittedOf(inner);
        const above = commit === details.pushed_edits ? pushed : (work ?? pushed);
        const linked = above && (await quarantine.git.line("rev-parse", "-q", "--verify", `${commit}:${textOf(path)}`));
        if (above && linked === inner.details.head) versions.set(path, `${gitlink} ${above}`);
      }
      return versions;
    },
  };
}
