import { isNear, seenByGit } from "./invariants.js";
import { marksIn } from "./tree.js";

/** The files from which two trees have both come, as far as that is beyond doubt. Git's merge starts from these. */
export class CommonBase {
  /** Paths of which the docs do not say what their base is, such as one with an unsettled conflict. */
  doubtful = new Set();
  /** For each path that was brought since, how it was in the target before and afterwards. */
  brought = new Map();

  constructor({ files, hidden, repositories }) {
    this.files = seenByGit(files);
    this.tracked = new Set(Object.values(repositories).flatMap(({ tracked }) => tracked));
    this.doubt(hidden.keys());
  }

  copy() {
    return Object.assign(Object.create(CommonBase.prototype), structuredClone({ ...this }));
  }

  doubt(paths) {
    for (const path of paths) this.doubtful.add(path);
  }

  /** Work that was brought is the new base, unless the receiver, whose files these are, may have taken it out again. */
  isSure(path, files) {
    const [before, after] = this.brought.get(path) ?? [];
    const now = files.get(path);
    const isBuiltOn = () =>
      marksIn(after).some((mark) => !marksIn(before).includes(mark)) &&
      marksIn(after).every((mark) => marksIn(now).includes(mark));
    return !isNear(this.doubtful, path) && (!this.brought.has(path) || now === after || isBuiltOn());
  }

  /** Gives the paths that it moved on. */
  advance(source, before, after) {
    const files = seenByGit(source.files);
    const paths = [...new Set([...files.keys(), ...this.files.keys()])];
    const changed = paths.filter((path) => files.get(path) !== this.files.get(path));
    this.doubt(paths.filter((path) => !this.isSure(path, before.files)));
    for (const path of changed) this.brought.set(path, [before.files.get(path), after.files.get(path)]);
    this.files = files;
    return changed;
  }
}
