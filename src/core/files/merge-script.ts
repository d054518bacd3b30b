/**
 * Shell functions that put staged files in their places, by renames alone. `check_merge` finds every clash before
 * `merge` moves anything. Plain files go in batches, since a process for each would take minutes on a large tree.
 */
export const mergeFunctions = `
resolve() {
  resolved=$(realpath -m "$1" && echo .)
  resolved=\${resolved%?.}
  [ ! -L "$resolved" ] || refuse "$1" 'Too many levels of symbolic links'
}
inherit() { chown --reference="$2" "$1"; chmod --reference="$2" "$1"; }
replace() { inherit "$1" "$2"; mv -fT "$1" "$2"; }
present() { [ -e "$1" ] || [ -L "$1" ]; }

check_merge() (
  cd "$1"
  for name in ./* ./.[!.]* ./..?*; do
    there=$2/\${name#./}
    present "$name" && present "$there" || continue
    if [ -L "$name" ]; then [ -L "$there" ] || [ ! -d "$there" ] || refuse "$there" 'Is a directory'
    elif [ -d "$name" ]; then need_directory "$there"; check_merge "$name" "$there"
    elif [ -e "$there" ]; then need_file "$there"
    fi
  done
)
replace_batch() {
  [ $# -gt 0 ] || return 0
  if [ "$(stat -c '%a %u %g' "$@")" != "$(cd "$into" && stat -c '%a %u %g' "$@")" ]; then
    for each; do inherit "$each" "$into/$each"; done
  fi
  mv -f -t "$into" "$@"
}
merge() (
  cd "$1"
  into=$2
  set --
  for name in ./* ./.[!.]* ./..?*; do
    there=$into/\${name#./}
    if [ -L "$name" ]; then mv -fT "$name" "$there"
    elif [ ! -e "$name" ] || [ ! -e "$there" ]; then continue
    elif [ -d "$name" ]; then merge "$name" "$there"; rmdir "$name"
    elif [ -L "$there" ]; then resolve "$there"; replace "$name" "$resolved"
    else set -- "$@" "$name"
    fi
    if [ $# -ge 200 ]; then replace_batch "$@"; set --; fi
  done
  replace_batch "$@"
  find . -mindepth 1 -maxdepth 1 -exec mv -f -t "$into" {} +
)
`;
