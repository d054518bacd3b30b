// What people and agents do. Each edit writes a mark of its own, such as m12x, by which its bytes are found again.

export const markPattern = /m\d+x/g;
export const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

const start = `git init -q; git config user.name Test; git config user.email test@example.invalid
  mkdir d e; for file in a 'b b' d/x e/f e/g.key w.bat; do seq 12 >"$file"; done; echo '*.log' >.gitignore`;
const features = {
  filter: `git config filter.hash.clean 'sed "s/^/#/"'; git config filter.hash.smudge 'sed "s/^#//"'
    git config filter.hash.required true; echo '*.key filter=hash' >>.gitattributes`,
  attributes: `printf '* text=auto\\n*.bat eol=crlf\\n' >>.gitattributes; sed -i 's/$/\\r/' w.bat`,
  autocrlf: "git config core.autocrlf true",
  submodule: `git init -q sub; seq 12 >sub/s; git -C sub add .; git -C sub commit -qm first
    git submodule -q add ./sub sub; git submodule -q absorbgitdirs`,
};
const finish = `git add .; git commit -qm first; git branch side; git remote add origin /nowhere
  git update-ref refs/remotes/origin/main HEAD; rm -rf .git/hooks .git/modules/*/hooks`;

export const kinds = [
  [],
  ["filter"],
  ["attributes"],
  ["autocrlf"],
  ["submodule"],
  ["filter", "attributes", "submodule"],
];
export const projectScript = (kind) => [start, ...kind.map((name) => features[name]), finish].join("\n");

/** Any of them may fail, as a person's commands do. */
export const functions = `
  plain() { [ -f "$1" ] && [ ! -L "$1" ]; }
  room() {
    for up in "\${1%/*/*}" "\${1%/*}"; do [ -d "$up" ] || rm -f "$up"; done
    rm -rf "$1"; mkdir -p "\${1%/*}"
  }
  ending() { end=; case $(head -n1 "$1") in *"$(printf '\\r')") end='\\r';; esac; }
  text() { room "$1"; { echo $2; seq 12; } >"$1"; }
  binary() { room "$1"; printf '\\0%s' $2 >"$1"; }
  link() { room "$1"; ln -s $2 "$1"; }
  top() { plain "$1" && ending "$1" && sed -i "1s/^/$2$end\\n/" "$1"; }
  middle() { plain "$1" && ending "$1" && sed -i "7s/.*/$2$end/" "$1"; }
  bottom() { plain "$1" && ending "$1" && printf "$2$end\\n" >>"$1"; }
  executable() { plain "$1" && if [ -x "$1" ]; then chmod -x "$1"; else chmod +x "$1"; fi; }
  remove() { rm -rf "$1"; }
  rename() { mv "$1" "$1.\${2#m}"; }
  stage() { git add -A "$1"; }
  restore() { git checkout -q HEAD "$1"; }
  many() { mkdir -p many; for n in $(seq 12); do echo $1 >>many/$n; done; }
  commit_staged() { echo $1 >note-\${1#m}; git add note-\${1#m}; git commit -qm $1; }
  commit() { git add -A; commit_staged $1; }
  commit_submodule() { [ -e sub/.git ] && (cd sub; commit $1); }
  amend() { git commit -qa --amend --no-edit; }
  stash() { git stash -qu; }
  unstash() { git stash pop -q; }
  branch() { git checkout -qb topic-\${1#m}; }
  switch() { git checkout -q $1; }
  merge() { git merge -q --no-edit $1; }
  rebase() { git rebase -q --autostash $1; }
  fetch() { git update-ref refs/remotes/origin/main $1; }
  give_up() { git rebase --abort || git merge --abort; }
  resolve() {
    grep -rlZ --exclude-dir=.git '^<<<<<<< ' . | xargs -0r sed -i '/^<<<<<<< /d; /^=======/d; /^>>>>>>> /d'
    git add -u; GIT_EDITOR=: git rebase --continue || GIT_EDITOR=: git merge --continue
  }
  clean() { git clean -qxfd; }
  reset() { git reset -q --hard; }
  narrow() { git sparse-checkout set d; }
  widen() { git sparse-checkout disable; }`;

const times = (count, ...names) => Array(count).fill(names).flat();
const usual = ["a", "b b", "e/f", "e/g.key", "w.bat", "d/x"];
const odd = ["d", "d/x/z", "e", "é\n\"'", "-*[x]\\", "out.log"];
const onFiles = [
  ...times(5, "top", "bottom"),
  ...times(2, "middle", "text", "stage"),
  ...["binary", "link", "executable", "remove", "rename", "restore"],
];
const onBranches = ["switch", "merge", "rebase", "fetch"];
const onTree = [
  ...times(5, "commit"),
  ...["commit_staged", "many", "amend", "stash", "unstash", "branch", "give_up", "resolve"],
  ...["clean", "reset", "narrow", "widen"],
];

export const usualPath = (random, kind) =>
  random.pick([...usual, ...(kind.includes("submodule") ? times(2, "sub/s") : [])]);

/** One call of the functions above. `branches` are those that the tree may have, and `busy` is a file that all work on. */
export function randomEdit({ random, kind, busy }, mark, branches) {
  const dice = random();
  if (dice < 0.62) {
    const [edit, path] = [random.pick(onFiles), random() < 0.25 ? busy : usualPath(random, kind)];
    const isOdd = random() < (["text", "binary", "link", "remove"].includes(edit) ? 0.6 : 0.1);
    return `${edit} ${quote(`./${isOdd ? random.pick(odd) : path}`)} ${mark}`;
  }
  if (dice < 0.74) return `${random.pick(onBranches)} ${random.pick(branches)}`;
  return `${random.pick([...onTree, ...(kind.includes("submodule") ? times(2, "commit_submodule") : [])])} ${mark}`;
}
