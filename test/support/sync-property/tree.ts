import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { gitEnv } from "../projects.js";
import { functions, markPattern } from "./edits.js";

export const marksIn = (text = "") => text.match(markPattern) ?? [];

/** Prints parts that end in \1. It changes nothing. */
const look = `
  find . -name .git -prune -o -type l -printf '120000\\0%P\\0%l\\0' \\
    -o -type f \\( -perm -u+x -printf 100755 -o -printf 100644 \\) -printf '\\0%P\\0%s\\0'; printf '\\1'
  find . -name .git -prune -o -type f -exec cat {} +; printf '\\1'
  for repository in . sub; do [ ! -e $repository/.git ] || (
    cd $repository; printf '%s\\1' $repository
    git ls-files -stz; printf '\\1'
    git grep --cached -zao 'm[0-9][0-9]*x'; printf '\\1'
    git log --all --decorate=full --decorate-refs=HEAD --decorate-refs=refs/ --format='%H %s%d'; printf '\\1'
    [ ! -e .git/logs/refs/stash ] || cat .git/logs/refs/stash; printf '\\1'
    for name in MERGE_HEAD rebase-merge; do [ ! -e .git/$name ] || echo $name; done; printf '\\1'
  ); done`;

/** `files` has `MODE CONTENT` by path. `hidden` has the marks of each file that a narrowed checkout leaves out. */
function parse(output) {
  const [list, contents, ...parts] = output.split("\x01");
  const [files, hidden, repositories] = [new Map(), new Map(), {}];
  let at = 0;
  for (const [, mode, path, more] of list.matchAll(/(\d+)\0([^\0]+)\0([^\0]+)\0/g)) {
    files.set(path, `${mode} ${mode === "120000" ? more : contents.slice(at, at + Number(more))}`);
    if (mode !== "120000") at += Number(more);
  }
  while (parts.length > 1) {
    const [name, entries, found, log, stash, operation] = parts.splice(0, 6);
    const prefix = name === "." ? "" : `${name}/`;
    const tagged = entries.split("\0").slice(0, -1);
    // Git drops the tag of a file that is left out, once that file is there.
    const index = tagged.map((entry) => entry.slice(2));
    const tracked = index.map((entry) => prefix + entry.slice(entry.indexOf("\t") + 1));
    const staged = [...found.matchAll(/([^\0]+)\0(m\d+x)\n/g)].map(([, path, mark]) => [prefix + path, mark]);
    for (const [at, path] of tracked.entries())
      if (tagged[at].startsWith("S") && !files.has(path))
        hidden.set(
          path,
          staged.flatMap(([where, mark]) => (where === path ? mark : [])),
        );
    const commits = log.split("\n").slice(0, -1).sort();
    const [, head, branch] = /^(\w+) .*\(HEAD(?: -> ([^,)]+))?/m.exec(log) ?? [];
    repositories[name] = {
      index,
      tracked,
      staged: staged.map(([, mark]) => mark),
      commits,
      head,
      branch,
      stash,
      operation,
    };
  }
  return { files, hidden, repositories };
}

/** The user's working tree, or a workspace's. */
export class Tree {
  /** The last look. */
  state;
  /** The marks that it has ever had, and those that it may have had a chance to see. */
  had = new Set();
  heard = new Set();

  /** `run` takes a script and gives its output. `scratch` is a directory beside the tree. */
  constructor(name, run, scratch, more) {
    Object.assign(this, { name, run, scratch }, more);
  }

  static ofUser(dir, scratch) {
    const options = { cwd: dir, env: { ...gitEnv, HOME: scratch } };
    const run = async (script) => (await promisify(execFile)("sh", ["-c", `${script}\n:`], options)).stdout;
    return new Tree("user", run, scratch, { dir });
  }

  static ofWorkspace(name, workspace) {
    const identity = Object.entries(gitEnv).filter(([key]) => /^GIT_(AUTHOR|COMMITTER|OPTIONAL)/.test(key));
    const env = Object.fromEntries(identity);
    const run = async (script) => (await workspace.run(["sh", "-c", script], { env })).stdout;
    return new Tree(name, run, "/tmp", { workspace });
  }

  /** Makes these edits, if any, and reads the files and git's state. */
  async look(edits = []) {
    const script = edits.length > 0 ? `${functions}\n{\n${edits.join("\n")}\n} >/dev/null 2>&1 </dev/null` : "";
    this.state = parse(await this.run(script + look));
    const staged = Object.values(this.state.repositories).flatMap(({ staged }) => staged);
    for (const mark of [...marksIn([...this.state.files.values(), ...edits].join("\n")), ...staged]) {
      this.had.add(mark);
      this.heard.add(mark);
    }
    return this.state;
  }

  hear(other) {
    for (const mark of other.heard) this.heard.add(mark);
  }
}
