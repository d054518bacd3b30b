import { clonedFile } from "../code/cloned.js";
import { cloneNote } from "../setup/code-folder.js";
import type { Command } from "./jobs.js";

/** An LFS filter that needs git-lfs only for new content, since a set-up may move the clone to an image without it. */
const lfsFilter = `
file=$(mktemp) && trap 'rm -f "$file"' EXIT && cat >"$file" || exit
if [ "$1" = clean ]; then oid=$(sha256sum <"$file" | cut -c-64)
else oid=$(head -c 1024 "$file" | sed -n 's/^oid sha256:\\([0-9a-f]*\\)$/\\1/p'); fi
object=$(git rev-parse --git-common-dir)/lfs/objects/$(echo "$oid" | sed 's,^\\(..\\)\\(..\\),\\1/\\2/&,')
if [ ! -f "$object" ]; then
  if command -v git-lfs >/dev/null; then git-lfs "$1" -- "$2"; else cat; fi <"$file"
elif [ "$1" = smudge ]; then cat "$object"
else printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize %d\\n' "$oid" "$(wc -c <"$file")"; fi`;

/** Fetches one repository's LFS files if it can, and lists those that are still pointers. Git-lfs's hooks would need it too. */
const fetchLfs = `
files=':(attr:filter=lfs)' filter=/var/lib/coppice/lfs-filter
if [ -n "$(git ls-files -- "$files")" ]; then
  if command -v git-lfs >/dev/null; then
    mkdir -p "\${filter%/*}" && printf '%s\\n' "$COPPICE_LFS_FILTER" >$filter
    for way in clean smudge; do git config "filter.lfs.$way" "sh $filter $way %f"; done
    hooks=$(mktemp -d)
    git -c core.hooksPath="$hooks" -c filter.lfs.process='git-lfs filter-process' lfs pull >&2
    rm -rf "$hooks"
  fi
  git grep -lF 'version https://git-lfs.github.com/spec/' -- "$files" | while read -r file; do
    printf '%s\\n' "\${displaypath:+$displaypath/}$file"
  done
fi`;

// The URL and the ref are variables, never part of the script.
const script = `
repo=$COPPICE_REPO ref=$COPPICE_REF
unset COPPICE_REPO COPPICE_REF
command -v git >/dev/null || { echo "git is not installed in the workspace's image" >&2; exit 127; }
# An LFS file that cannot be fetched would fail the whole checkout.
export GIT_LFS_SKIP_SMUDGE=1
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
unset GIT_LFS_SKIP_SMUDGE
export COPPICE_LFS_FILTER="$2"
missing=$(sh -c "$1"; [ ! -f .gitmodules ] || git submodule --quiet foreach --recursive 'export displaypath; '"$1")
if [ -n "$missing" ]; then
  command -v git-lfs >/dev/null && remedy='Run' || remedy='Install git-lfs, and run "git lfs install" and'
  printf 'Git LFS files are missing, and only pointers are in their place (%s, such as %s). %s "git lfs pull".\\n' \\
    "$(printf '%s\\n' "$missing" | wc -l)" "$(printf '%s\\n' "$missing" | head -n1)" "$remedy" | tee ${cloneNote} >&2
fi
git rev-parse --quiet --verify HEAD >${clonedFile} || true`;

const hourMs = 3600_000;

/** Clones in the guest: git never runs on the host. */
export function cloneCommand(repo: string, ref: string | undefined): Command {
  return {
    argv: ["sh", "-c", script, "sh", fetchLfs, lfsFilter],
    env: { COPPICE_REPO: repo, COPPICE_REF: ref ?? "", GIT_TERMINAL_PROMPT: "0" },
    timeoutMs: hourMs,
    shownAs: ["git", "clone", repo.replace(/^(\w+:\/\/)[^/]*@/, "$1"), ...(ref ? ["--branch", ref] : [])],
  };
}
