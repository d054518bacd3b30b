import { clonedFile } from "../code/cloned.js";
import type { Command } from "./jobs.js";

// The URL and the ref are variables, never part of the script.
const script = `
repo=$COPPICE_REPO ref=$COPPICE_REF
unset COPPICE_REPO COPPICE_REF
command -v git >/dev/null || { echo "git is not installed in the workspace's image" >&2; exit 127; }
git clone --progress -- "$repo" "$HOME/work" && cd "$HOME/work" || exit
if [ -n "$ref" ] && ! git checkout --quiet "$ref" -- 2>/dev/null; then
  git fetch --quiet origin "$ref" && git checkout --quiet --detach FETCH_HEAD || {
    printf '%s\\n' "The repository has no branch, tag or commit '$ref'. Its default branch is in $HOME/work." >&2
    exit 1
  }
fi
[ ! -f .gitmodules ] || git submodule update --init --recursive --progress || {
  echo "The repository is in $HOME/work, but not all of its submodules are." >&2
  exit 1
}
git rev-parse --quiet --verify HEAD >${clonedFile} || true`;

const hourMs = 3600_000;

/** Clones in the guest: git never runs on the host. */
export function cloneCommand(repo: string, ref: string | undefined): Command {
  return {
    argv: ["sh", "-c", script],
    env: { COPPICE_REPO: repo, COPPICE_REF: ref ?? "", GIT_TERMINAL_PROMPT: "0" },
    timeoutMs: hourMs,
    shownAs: ["git", "clone", repo.replace(/^(\w+:\/\/)[^/]*@/, "$1"), ...(ref ? ["--branch", ref] : [])],
  };
}
