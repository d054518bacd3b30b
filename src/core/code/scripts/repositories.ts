/**
 * Stands in for a filter of the user's machine, such as LFS. It knows both forms of each file that was pushed, and
 * passes any other through.
 */
const filter = `
file=$(mktemp) && trap 'rm -f "$file"' EXIT && cat >"$file" || exit
id=$(git hash-object --no-filters "$file") pairs=$(git rev-parse --git-dir)/coppice/filtered
if [ "$1" = clean ]; then
  other=$(sed -n "s/^$id //p" "$pairs" | head -n1)
else
  other=$(sed -n "s/ $id//p" "$pairs" | head -n1)
  export GIT_ALTERNATE_OBJECT_DIRECTORIES=\${0%/*}/objects
fi
if [ -n "$other" ]; then git cat-file blob "$other"; else cat "$file"; fi`;

/** The part of a push that is about git repositories. Each function takes the directory that describes one. */
export const repositories = `
read_description() {
  path=./$(<"$1/path") head= branch=
  touch "$1"/{head,branch,refs,symrefs,shallow,staged,config,exclude,intended,skipped,assumed,directories,filters,filtered}
  head=$(<"$1/head") branch=$(<"$1/branch")
}

# Stores its objects, and finds commits of the workspace that the push would drop. Changes nothing that shows.
prepare() {
  read_description "$1"
  local gitdir=$1/new/.git known=1 mine missing=error
  if is_repo "$path"; then gitdir=$(git --git-dir="$path/.git" rev-parse --absolute-git-dir)
  else git init -q --template= "$1/new"; fi
  if [[ -e $gitdir/shallow ]]; then
    cmp -s <(sort "$gitdir/shallow") <(sort "$1/shallow") || known=
    [[ ! -s $1/shallow ]] || sort -u -o "$1/shallow" "$1/shallow" "$gitdir/shallow"
  fi
  local shallow=$1/shallow
  with_pack() { GIT_SHALLOW_FILE=$shallow GIT_ALTERNATE_OBJECT_DIRECTORIES=$tmp/objects git --git-dir="$gitdir" "$@"; }
  ! grep -qz '^remote\\..*\\.promisor' "$1/config" || missing=allow-any

  { [[ ! $head ]] || echo "$head"; cut -c-40 "$1/refs"; } >"$1/tips"
  local pack
  pack=$({
    cat "$1/tips"
    sed -znE 's/^1[02]0[0-7]{3} ([0-9a-f]{40}).*/\\1/p' "$1/staged" | tr '\\0' '\\n'
    [[ ! $known ]] || { with_pack for-each-ref --format='^%(objectname)'; with_pack rev-parse -q --verify ^HEAD || :; }
  } | with_pack pack-objects -q --revs --non-empty --window=0 --delta-base-offset --missing=$missing "$gitdir/objects/pack/pack") ||
    refuse invalid_pack "The pack lacks part of the history of $path."
  [[ $missing == error || ! $pack ]] || touch "$gitdir/objects/pack/pack-$pack.promisor"

  [[ ! $FORCE ]] || return 0
  local last=$gitdir/coppice at on
  at=$(with_pack rev-parse -q --verify HEAD || :) on=$(with_pack symbolic-ref -q HEAD || :)
  if cmp -s "$1/head" "$last/head" && cmp -s "$1/branch" "$last/branch"; then
    [[ $at == "$head" && $on == "$branch" ]] || touch "$1/stay"
    return
  fi
  mine=$({ cat "$1/tips"; cat "$last/tips" 2>/dev/null || :; } | sed 's/^/^/' |
    with_pack log --ignore-missing --stdin -n 20 --format='%h %s' $at $branch --not --remotes --)
  [[ ! $mine ]] || printf '%s\\n' "$mine" >>$tmp/commits
}

# Refs follow the push, unless the workspace has moved them itself.
move_refs() {
  local -A was=() now=()
  local id ref
  [[ ! -e $last/refs ]] || while read -r id ref; do was[$ref]=$id; done <"$last/refs"
  while read -r id ref; do now[$ref]=$id; done < <(repo for-each-ref --format='%(objectname) %(refname)')
  while read -r id ref; do
    [[ \${now[$ref]-} == "$id" || ( \${now[$ref]-} != "\${was[$ref]-}" && ! $FORCE ) ]] || echo "update $ref $id"
    was[$ref]=
  done <"$1/refs" >"$1/updates"
  for ref in "\${!was[@]}"; do
    [[ ! \${was[$ref]} || \${now[$ref]-} != "\${was[$ref]}" || -e $1/stay ]] || echo "delete $ref"
  done | repo update-ref --no-deref --stdin
  repo update-ref --no-deref -m 'coppice push' --stdin <"$1/updates"
  while read -r ref id; do repo symbolic-ref "$ref" "$id"; done <"$1/symrefs"
}

configure() {
  local entry name
  if ! cmp -s "$1/config" "$last/config"; then
    while each entry; do repo config --unset-all "\${entry%%$'\\n'*}" || :; done <"$1/config"
    while each entry; do repo config --add "\${entry%%$'\\n'*}" "\${entry#*$'\\n'}"; done <"$1/config"
  fi
  while read -r name; do
    cat >$store/filter <<'END'${filter}
END
    repo config "filter.$name.clean" "sh $store/filter clean"
    repo config "filter.$name.smudge" "sh $store/filter smudge"
  done <"$1/filters"
  cat "$1/filtered" >>"$last/filtered"
  sort -u -o "$last/filtered" "$last/filtered"
  cmp -s "$1/exclude" "$last/exclude" || cat "$1/exclude" >>"$gitdir/info/exclude"
  if [[ -s $1/shallow ]]; then cp "$1/shallow" "$gitdir/shallow"; else rm -f "$gitdir/shallow"; fi
}

set_head_and_index() {
  if [[ ! $branch ]]; then repo update-ref --no-deref -m 'coppice push' HEAD "$head"
  else
    if [[ $head ]]; then repo update-ref -m 'coppice push' "$branch" "$head"; else repo update-ref -d "$branch"; fi
    repo symbolic-ref HEAD "$branch"
  fi
  if [[ -s $last/skipped || -s $last/assumed || -s $last/intended ]]; then rm -f "$gitdir/index"; fi
  repo read-tree --reset "\${head:-$empty}"
  repo update-index -z --index-info <"$1/staged"
  [[ ! -s $1/skipped ]] || repo update-index -z --skip-worktree --stdin <"$1/skipped"
  [[ ! -s $1/assumed ]] || repo update-index -z --assume-unchanged --stdin <"$1/assumed"
  while each entry; do ! is_file "$entry" || repo --literal-pathspecs add -Nf -- "$entry"; done <"$1/intended"
  repo update-index -q --unmerged --refresh >/dev/null || :
}

# Once the files are in place.
install() (
  read_description "$1"
  mkdir -p "$path"
  cd "$path"
  [[ ! -e $1/new ]] || { rm -f .git; mv "$1/new/.git" .git; }
  gitdir=$(repo rev-parse --absolute-git-dir)
  last=$gitdir/coppice
  mkdir -p "$last" "$gitdir/info"
  xargs -0r mkdir -p -- <"$1/directories"
  configure "$1"
  move_refs "$1"
  [[ -e $1/stay ]] || set_head_and_index "$1"
  cp "$1"/{head,branch,refs,tips,config,exclude,intended,skipped,assumed} "$last"
)
`;
