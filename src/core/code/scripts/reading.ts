import { store } from "./store.js";

export const recentCommits = 100;

/** What a push need not send: the base's files, or with $REPOSITORY the commits of that repository. */
export const haves = `${store}
if [[ ! $REPOSITORY ]]; then
  open_base; say_source; unlock
  if [[ $base_commit ]] && is_repo .; then
    repo rev-list -n ${recentCommits} "$base_commit" -- 2>/dev/null | sed 's/^/commit /' || :
  fi
  echo
  raw ls-tree -rtz "$base"
elif echo; is_repo "./$REPOSITORY"; then
  cd "./$REPOSITORY"
  repo rev-parse -q --verify HEAD || :
  repo for-each-ref --format='%(objectname)'
  shallow=$(repo rev-parse --git-path shallow)
  [[ ! -e $shallow ]] || sed 's/^/shallow /' "$shallow"
fi`;

export const baseTree = `${store}
open_base; say base "$base"; echo`;

/** The files as a pack, for a guest that has the tree $HAVE, or by default this one's base. */
export const oldSide = `${store}
open_base; scan; unlock
tree=$(raw write-tree)
have=\${HAVE:-$base}
raw cat-file -e "$have" 2>/dev/null || have=$empty
say tree "$tree"; say push_id "$push_id"; echo
printf '%s\\n' "$tree" "^$have" | raw pack-objects -q --revs --window=0 --stdout`;

/**
 * Compares with the base, or with the tree $OLD, whose pack is the input. $UNLESS_PUSHED_SINCE is the id of the push
 * that $OLD came after. $OPTIONS choose the form, and the arguments are pathspecs.
 */
export const diff = `${store}
need_code
[[ ! $OLD ]] || raw index-pack --stdin >/dev/null
open_base
[[ \${UNLESS_PUSHED_SINCE:-$push_id} == "$push_id" ]] || OLD=
scan; unlock
if [[ $OLD ]]; then
  # A file that git has come to ignore is not deleted.
  raw diff-index --cached -z --name-only --diff-filter=D "$OLD" |
    while each path; do ! is_file "$path" || printf '%s\\0' "$path"; done | add_files
fi
# A bad pathspec has to fail before the answer starts.
[[ $# == 0 ]] || raw ls-files -- "$@" >/dev/null
say old "$OLD"; echo
raw diff-index --cached -M $OPTIONS "\${OLD:-$base}" -- "$@"`;

export const changes = `${store}
need_code
open_base; scan; unlock
now=$(raw write-tree)
side() { entries "$1" "$2" | sed '/^000000/d' | raw update-index --index-info; raw write-tree; }
before=$(index=$tmp/before side "$now" "$base")
after=$(index=$tmp/after side "$base" "$now")
say_source; say tree "$now"
say before "$before"; say after "$after"; say push_id "$push_id"; say commit "$base_commit"; echo
printf '%s\\n' "$before" "$after" | raw pack-objects -q --revs --stdout`;

/** HEAD with the uncommitted work on top, less the commits that the input lists. */
export const commits = `${store}
need_code
cat >$tmp/haves
is_repo . || refuse no_repository "The workspace's $HOME/work is no git repository."
open_base; unlock
objects=$(repo rev-parse --path-format=absolute --git-path objects) own=$(repo rev-parse --git-path index)
[[ ! -e $own ]] || cp -p "$own" $tmp/staged
top() { GIT_INDEX_FILE=$tmp/staged GIT_OBJECT_DIRECTORY=$tmp/objects GIT_ALTERNATE_OBJECT_DIRECTORIES=$objects repo "$@"; }

# A repository that is no submodule would become a link to a commit that nobody else has.
mapfile -d '' nested < <(top ls-files -zo --exclude-standard | sed -zn 's,/$,,p')
top -c core.safecrlf=false add -A -- . "\${nested[@]/#/:(exclude,literal)}"
tree=$(top write-tree)
head=$(top rev-parse -q --verify HEAD || :)
tip=$head
if [[ ! $head || $tree != $(top rev-parse 'HEAD^{tree}') ]]; then
  tip=$(GIT_COMMITTER_NAME=Coppice GIT_COMMITTER_EMAIL=$COMMITTER \\
    top commit-tree --no-gpg-sign \${head:+-p "$head"} -m "Uncommitted work in $NAME" "$tree")
fi

for path in "\${nested[@]}"; do say_text submodule "$path"; done
top ls-files -sz | sed -zn 's/^160000 //p' | while each link; do
  path=\${link:43}
  is_repo "./$path" || continue
  was=$(top rev-parse -q --verify "\${base_commit:-HEAD}:$path" || :)
  [[ \${link::40} == "$was" && ! $(cd "./$path"; repo status --porcelain) ]] || say_text submodule "$path"
done
say tip "$tip"; echo
{ echo "$tip"; top rev-list --no-walk --ignore-missing --stdin <$tmp/haves | sed 's/^/^/'; } |
  top pack-objects -q --revs --delta-base-offset --stdout`;
