import { codeLimits } from "../../../contract/code.js";
import { repositories } from "./repositories.js";
import { store } from "./store.js";

/** Takes a pack with the trees $FILES and $REPOSITORIES. Every refusal comes before the first change. */
export const push = `${store}${repositories}
raw index-pack --stdin >/dev/null 2>$tmp/said || refuse invalid_pack "$(<$tmp/said)"
# The input ends only once the whole upload has come.
cat >/dev/null
open_base
{ keep "$FILES" && index=$tmp/target raw read-tree "$FILES" && index=$tmp/described raw read-tree "\${REPOSITORIES:-$empty}"; } \\
  2>$tmp/said || refuse invalid_pack "$(<$tmp/said)"
{ [[ ! $APPLIED ]] || raw cat-file blob "$APPLIED"; } 2>$tmp/said | sort -z >$tmp/applied || refuse invalid_pack "$(<$tmp/said)"
index=$tmp/described raw checkout-index -a --prefix=$tmp/repositories/
described=($tmp/repositories/*)
for one in "\${described[@]}"; do prepare "$one"; done

# Files that git ignores are work too, where the push needs their place.
in_the_way() {
  raw diff-index --cached -z --name-only --diff-filter=D "$FILES" | while each path; do
    while [[ $path == */* && ! -e $path ]] && ! is_file "$path"; do path=\${path%/*} above=1; done
    if is_file "$path"; then printf '%s\\0' "$path"
    elif [[ -d $path && ! \${above-} ]]; then find "./$path" -name .git -prune -o '(' -type f -o -type l ')' -print0; fi
    above=
  done
}

# Whether the pushed file has the workspace's edits in it, as it does after a pull.
is_merged() {
  local side
  for side in FILES base now; do raw cat-file blob "\${!side}:$1" >$tmp/side.$side 2>/dev/null || return; done
  ! cmp -s $tmp/side.base $tmp/side.now &&
    git merge-file -p $tmp/side.{FILES,base,now} 2>/dev/null | cmp -s - $tmp/side.FILES
}

# With the whole directory gone, there is no work to keep.
now=$empty target=$FILES
if [[ $work != $tmp/nothing ]]; then
  scan
  in_the_way >$tmp/way
  add_files <$tmp/way
  now=$(raw write-tree)
  if [[ ! $FORCE ]]; then
    index=$tmp/target raw read-tree "$now"
    entries "$base" "$FILES" | index=$tmp/target raw update-index --index-info
    target=$(index=$tmp/target raw write-tree)
    # A version that has been applied is the user's to change.
    raw diff-tree -r -z "$base" "$now" | sed -zE 'N; s/^:[0-7]+ ([0-7]+) [0-9a-f]+ ([0-9a-f]+) [A-Z]\\x00/\\1 \\2 /' |
      sort -z | comm -z -23 - $tmp/applied | cut -z -c49- | sort -z >$tmp/theirs
    changed "$now" "$target" | comm -z -12 - $tmp/theirs |
      while each path; do is_merged "$path" || printf '%s\\0' "$path"; done >$tmp/clashes
  fi
fi
touch $tmp/clashes $tmp/commits
if [[ -s $tmp/clashes || -s $tmp/commits ]]; then
  say clashes "$(count <$tmp/clashes)"
  head -zn ${codeLimits.namedFiles} $tmp/clashes | while each path; do say_text file "$path"; done
  head -n 20 $tmp/commits | while read -r line; do say_text commit "\${line::100}"; done
  echo
  exit
fi

mkdir -p "$HOME/work"
cd -P "$HOME/work"
work=$PWD
raw read-tree --reset -u "$target"
commit= stayed=
for one in "\${described[@]}"; do
  install "$one"
  [[ ! -e $one/stay ]] || stayed=1
  [[ $(<"$one/path") != . ]] || { commit=$(<"$one/head"); commit=\${commit:-unborn}; }
done
set_base "$FILES" "$PUSH_ID" "$commit"
echo "$SOURCE" >$store/source
written=$(changed "$now" "$target" --diff-filter=d | count)
deleted=$(changed "$now" "$target" --diff-filter=D | count)
kept=$(changed "$FILES" "$target" | count)
say written "$written"; say deleted "$deleted"; say kept "$kept"; say kept_head "$stayed"; echo`;
