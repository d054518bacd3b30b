import { needFunctions } from "../../images/missing-programs.js";

/**
 * What every script starts with. The store is a git directory outside the project. Its trees hold the working files
 * byte for byte, with those of submodules in line, so one comparison serves every kind of project. It gains a tree at
 * each push and loses none. All else goes to a temporary directory.
 *
 * A script answers with lines of `key value`, an empty line, and then any bytes.
 */
export const store = `${needFunctions}
need git flock cmp coreutils findutils grep sed
set -euo pipefail
shopt -s inherit_errexit nullglob
export LC_ALL=C GIT_OPTIONAL_LOCKS=0 GIT_TERMINAL_PROMPT=0
work=$HOME/work store=/var/lib/coppice/code empty=4b825dc642cb6eb9a060e54bf8d69288fbee4904
tmp=$(mktemp -d)

say() { printf '%s %s\\n' "$1" "$2"; }
say_text() { say "$1" "$(printf %s "$2" | base64 -w0)"; }
refuse() { say refused "$1"; say_text detail "$2"; echo; exit; }
each() { IFS= read -rd '' "$1"; }
count() { tr -cd '\\0' | wc -c; }

# Git on the store, with no conversion of any file.
raw() {
  GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_INDEX_FILE=\${index:-$tmp/index} \\
    GIT_OBJECT_DIRECTORY=$tmp/objects GIT_ALTERNATE_OBJECT_DIRECTORIES=$store/objects \\
    git --git-dir=$store --work-tree="$work" -c core.quotePath=false -c core.looseCompression=1 "$@"
}
# Git on the repository in the current directory.
repo() { git --git-dir=.git --work-tree=. -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }
is_repo() { [[ -e $1/.git ]] && git --git-dir="$1/.git" rev-parse 2>/dev/null; }
changed() { raw diff-tree -r -z --name-only "\${@:3}" "$1" "$2" | sort -z; }
# The entries that turn the first tree into the second, for update-index.
entries() { raw diff-tree -r "$1" "$2" | sed -E 's/^:[0-7]+ ([0-7]+) [0-9a-f]+ ([0-9a-f]+) [A-Z]/\\1 \\2/'; }

mkdir -p $tmp/{objects/pack,nothing}
trap 'rm -rf $tmp' EXIT
mkdir -p $store; exec 9<$store
lock() { flock 9; }
unlock() { flock -u 9; }
if [[ ! -e $store/info/attributes ]]; then
  lock
  git init -q --bare --template= $store
  mkdir -p $store/info
  echo '* -text -filter -ident !eol !working-tree-encoding !diff' >$store/info/attributes
  unlock
fi
[[ -d $work ]] || work=$tmp/nothing
cd -P "$work"
work=$PWD

is_file() {
  [[ -f $1 || -L $1 ]] || return
  local above=$1
  while [[ $above == */* ]]; do above=\${above%/*}; [[ ! -L $above ]] || return; done
}

# What git does not ignore and the index lacks, in a directory and in the repositories below it.
new_files() {
  local path
  (
    cd "./$1"
    if is_repo .; then repo ls-files -zco --deduplicate --exclude-standard; else raw ls-files -zo --exclude-standard; fi
    raw ls-files -z | sed -z p
  ) | sort -z | uniq -zu | while each path; do
    path=$1\${path%/}
    if is_file "$path"; then printf '%s\\0' "$path"
    elif [[ $path != */. && ! -L $path && -e $path/.git ]]; then new_files "$path/"; fi
  done
}

add_files() { raw update-index -z --add --replace --stdin; }
save_index() { cp -p $tmp/index $tmp/saved && mv $tmp/saved $store/index; }

# Puts the files as they are now in the index. Those of the base are followed even if git ignores them.
scan() {
  if [[ -e $store/index ]]; then
    cp -p $store/index $tmp/index
    raw update-index -q --refresh >/dev/null || :
    [[ ! $tmp/index -nt $store/index ]] || save_index
    raw add -u
  fi
  new_files '' >$tmp/new
  [[ ! -s $tmp/new ]] || add_files <$tmp/new
}

keep() { printf '%s\\n' "$1" "^$base" | raw pack-objects -q --revs --non-empty --window=0 $store/objects/pack/pack >/dev/null; }

# Makes a kept tree the base, with an id for the push and the commit that it was on, if any.
set_base() {
  raw read-tree --reset "$1"
  save_index
  echo "$@" >$tmp/base
  mv $tmp/base $store/base
  read -r base push_id base_commit <$store/base
}

check_out() (
  cd "$1"
  GIT_INDEX_FILE=$tmp/checkout repo read-tree "$2"
  GIT_INDEX_FILE=$tmp/checkout repo checkout-index -a --prefix="$3/"
  repo ls-tree -rz "$2" | sed -zn 's/^160000 commit //p' | while each link; do
    path=\${link:41}
    if git --git-dir="$path/.git" cat-file -e "\${link::40}" 2>/dev/null; then check_out "./$path" "\${link::40}" "$3/$path"; fi
  done
)

# Takes the lock and reads the base. For a clone that nobody recorded, that is the commit at which it started.
open_base() {
  lock
  base=$empty push_id=none base_commit=
  if [[ -e $store/base ]]; then read -r base push_id base_commit <$store/base; return; fi
  local commit tree
  [[ -f .git/logs/HEAD ]] || return 0
  commit=$(sed -nE '1s/^0+ ([0-9a-f]+) .*\\tclone: .*/\\1/p' .git/logs/HEAD)
  [[ $commit ]] || return 0
  mkdir $tmp/clone
  check_out . "$commit" $tmp/clone
  (cd $tmp/clone; work=$PWD raw add -Af)
  tree=$(raw write-tree)
  keep "$tree"
  set_base "$tree" none "$commit"
}

say_source() { [[ ! -e $store/source ]] || say source "$(<$store/source)"; }
need_code() { [[ $work != $tmp/nothing ]] || refuse no_code "The workspace has no $HOME/work."; }
`;
