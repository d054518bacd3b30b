/** Entries of the catalogue in errors.ts. */
export const codeRefusals = {
  no_code: { status: 409, remedy: "Bring code in with `coppice push`, or clone a repository into $HOME/work." },
  not_a_fork: { status: 409, remedy: "Compare with the push, or with another workspace." },
  push_conflict: {
    status: 409,
    remedy:
      "No file was changed. Push with merge or rebase to keep both sides' work, or with force to discard the " +
      "workspace's. Or bring that home first, with `coppice pull` or pull_code.",
  },
  invalid_pack: {
    status: 400,
    remedy: "Nothing was changed. Send a git pack with every object that the workspace lacks.",
  },
  no_repository: {
    status: 409,
    remedy: "A branch needs a git repository on both sides. Pull with apply, which needs none.",
  },
  ref_not_found: { status: 404, remedy: "Pull without a ref, which names the branches and stashes that have work." },
  unresolved_conflict: {
    status: 409,
    remedy: "Nothing was pulled. Resolve it in the workspace, and `git add` those files. Or pull the ref HEAD.",
  },
  diff_too_large: { status: 413, remedy: "Limit it to some paths, or list what was generated in .gitignore." },
  git_failed: { status: 409, remedy: "Mend what git names, with a command in the workspace, and try again." },
  // Clients find these on their own machine.
  invalid_directory: { status: 400, remedy: "Give a directory of this machine that holds the project." },
  unrelated_tree: {
    status: 409,
    remedy: "Nothing was changed. Check the directory and the workspace's name. If both are right, use force.",
  },
  outside_roots: { status: 403, remedy: "Give a directory inside one of the roots, or add this one to the client's." },
  invalid_branch: { status: 400, remedy: "Give a name that git accepts for a branch, such as coppice/app." },
  branch_diverged: { status: 409, remedy: "It was not moved. Pull to a branch with another name, and merge the two." },
  branch_checked_out: {
    status: 409,
    remedy: "It was not moved. Pull to a branch with another name, or pull with apply to change the files.",
  },
  nothing_to_undo: {
    status: 409,
    remedy: "Check the workspace's name and the directory. Applies are kept for 30 days.",
  },
  apply_cut_short: {
    status: 507,
    remedy: "Every file is whole, and some are applied. Mend the cause, and run it again to bring the rest.",
  },
  local_disk_full: { status: 507, remedy: "Every file is whole. Free some space there, and run it again." },
  filter_failed: {
    status: 409,
    remedy:
      "The branch was not moved. Make the filter work here, as by installing it or unlocking its key, and pull again.",
  },
  unsafe_pull: { status: 502, remedy: "Nothing was changed here. Look at the workspace's files and commits." },
} as const;

export const codeLimits = {
  listedFiles: 5000,
  namedFiles: 50,
  haves: 10_000,
  appliedFileBytes: 2 ** 30,
  appliedBytes: 8 * 2 ** 30,
  mergedTextBytes: 2 ** 27,
} as const;

/** On a pack that is pulled: what it holds, as JSON. */
export const packHeader = "x-coppice-pack";

export const objectIdPattern = /^[0-9a-f]{40}$/;

/** The committer of a workspace's uncommitted work. Amending the commit replaces it. */
export const pullCommitter = (workspaceId: string) => `${workspaceId}@coppice.invalid`;
