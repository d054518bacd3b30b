import { store } from "./store.js";

/** HEAD with the uncommitted work on top, less the commits that the input lists. */
export const commits = `${store}
need_code
cat >$tmp/haves
is_repo . || refuse no_repository "The workspace's $HOME/work is no git repository."
base_commit=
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
