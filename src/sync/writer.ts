import * as fs from "node:fs";
import { type Content, Contents } from "./contents.js";
import { Displaced, type LateWrite, sweepDisplaced } from "./displaced.js";
import { codeOf, missing, read, remove, save, unless } from "./files.js";
import { statOf, versionOf } from "./look.js";
import { pacer } from "./pacer.js";
import { parentOf, under } from "./paths.js";
import { create, moveIfFree, replaceByRename, replaceInPlace } from "./replace.js";
import { idOf, isSymlink, modes, type Version } from "./versions.js";

export type Write = [path: string, from: Version, to: Version];

/** One letter for each write, in order. */
export const outcomes = { done: "d", surprise: "s", refused: "r" } as const;

/** Where and how a tree is written. */
export interface Destination {
  root: string;
  /** A directory that holds what a run means to do, and how far it has come. */
  journal: string;
  /** A directory on the tree's own disk, for displaced files. */
  shelf: string;
  /** In a workspace, files are written in place, and a snapshot waits for each. */
  inPlace: boolean;
  /** False where the project's git keeps a symlink as a file that holds its target. */
  hasSymlinks?: boolean | undefined;
}

interface Journal {
  run: number;
  writes: Write[];
  /** The caller's, in JSON. */
  note: string;
}

const surprises = [...missing, "EEXIST", "EISDIR", "ELOOP", "ENOTEMPTY", "ENXIO"];
const refusals = ["EACCES", "EPERM", "ENAMETOOLONG", "EINVAL", "EILSEQ", "EBUSY", "ENOSYS", "ENOTSUP"];

const draftOf = (root: string, path: string, run: number) => under(root, path.replace(/[^/]*$/, `.coppice-${run}`));

/**
 * Carries writes out, each only if the path still holds what the plan saw. Deletions must come first. `input` has the
 * new contents, as `git cat-file --batch` gives them. Resolves to their outcomes. The journal stays, for the caller to remove.
 */
export async function write(
  { writes, note, ...destination }: Destination & Omit<Journal, "run">,
  input: AsyncIterable<Buffer>,
): Promise<string> {
  const { journal } = destination;
  const run = Date.now();
  const writer = new Writer(destination, run, writes);
  const contents = new Contents(input, journal);
  remove({ paths: [journal] });
  fs.mkdirSync(journal, { recursive: true });
  const progress = fs.openSync(`${journal}/progress`, "ax");
  const pace = pacer();
  let all = "";
  try {
    save({ path: `${journal}/plan`, data: JSON.stringify({ run, writes, note } satisfies Journal) });
    writer.displaced.open(writes.map(([path, from]) => [from && path, from]));
    for (const [number, [, , to]] of writes.entries()) {
      if (pace.isDue()) await pace.rest();
      const content = to ? await contents.next(idOf(to)) : undefined;
      try {
        const outcome = writer.write(number, content);
        fs.writeSync(progress, outcome);
        all += outcome;
      } finally {
        content?.close();
      }
    }
  } finally {
    fs.closeSync(progress);
    await contents.close();
  }
  return all;
}

/** On the user's machine, an editor may keep a replaced file open for a while, so that stays for an hour. */
export const lateWrites = ({ shelf, inPlace }: Destination): LateWrite[] =>
  sweepDisplaced(shelf, inPlace ? 0 : 3_600_000);

class Writer {
  readonly displaced: Displaced;
  /** Seen to be directories, and no symlinks. */
  private readonly directories = new Set([""]);
  /** Those that a later write needs, and which a deletion therefore leaves even when empty. */
  private readonly needed = new Set([""]);

  constructor(
    private readonly destination: Destination,
    private readonly run: number,
    private readonly writes: Write[],
  ) {
    this.displaced = new Displaced(destination.shelf, run);
    for (const [path, , to] of writes)
      for (let dir = parentOf(path); to && !this.needed.has(dir); dir = parentOf(dir)) this.needed.add(dir);
  }

  write(number: number, content: Content | undefined): string {
    const [path, from, to] = this.writes[number] as Write;
    try {
      if (this.replace(number, content)) return outcomes.done;
    } catch (error) {
      if (refusals.includes(codeOf(error))) return outcomes.refused;
      if (!surprises.includes(codeOf(error))) throw error;
      // Some disks answer so for a name that they cannot hold, as exFAT does for `a?b`.
      const isBadName = codeOf(error) === "ENOENT" && !from && statOf(under(this.destination.root, parentOf(path)));
      if (isBadName) return outcomes.refused;
    }
    // Someone may have made the very same change.
    return from !== to && holds(this.destination.root, path, to) ? outcomes.done : outcomes.surprise;
  }

  private replace(number: number, content: Content | undefined): boolean {
    const { root, inPlace, journal, hasSymlinks = true } = this.destination;
    const [path, from, wanted] = this.writes[number] as Write;
    const to = !hasSymlinks && isSymlink(wanted) ? `${modes.file} ${idOf(wanted)}` : wanted;
    if (!this.reach(parentOf(path), !from)) return false;
    const file = under(root, path);
    if (!from && content && inPlace && unless(["EEXIST"], () => create(file, to, content) ?? true)) return true;
    if (!from && statOf(file)?.isDirectory()) this.removeEmpty(path);

    const draft = draftOf(root, path, this.run);
    const replacement = { file, from, to, content, draft, displaced: this.displaced.fileOf(number) };
    const isDone =
      (inPlace ? replaceInPlace(replacement, journal) : undefined) ??
      replaceByRename(replacement, () => this.displaced.flag(number));
    if (isDone && !to) this.tidyAbove(path);
    return isDone;
  }

  private reach(dir: string, mayMake: boolean): boolean {
    if (this.directories.has(dir)) return true;
    if (!this.reach(parentOf(dir), mayMake)) return false;
    const place = under(this.destination.root, dir);
    // With no look first: a disk that ignores case can still show a deleted directory under another spelling.
    if (mayMake) unless(["EEXIST"], () => fs.mkdirSync(place));
    if (!statOf(place)?.isDirectory()) return false;
    this.directories.add(dir);
    return true;
  }

  /** Removes a directory that holds only directories. */
  private removeEmpty(dir: string): void {
    const place = under(this.destination.root, dir);
    for (const name of fs.readdirSync(place, "latin1"))
      if (statOf(under(this.destination.root, `${dir}/${name}`))?.isDirectory()) this.removeEmpty(`${dir}/${name}`);
    this.removeDirectory(dir);
  }

  /** Removes the directories that a deletion leaves empty, as git does. */
  private tidyAbove(path: string): void {
    unless([...surprises, ...refusals], () => {
      for (let dir = parentOf(path); !this.needed.has(dir); dir = parentOf(dir)) this.removeDirectory(dir);
    });
  }

  private removeDirectory(dir: string): void {
    fs.rmdirSync(under(this.destination.root, dir));
    // On a disk that ignores case, it may be known under other spellings, and a symlink may take its place.
    this.directories.clear();
    this.directories.add("");
  }
}

function holds(root: string, path: string, version: Version): boolean {
  const stats = unless(refusals, () => statOf(under(root, path)));
  return (stats ? unless(refusals, () => versionOf(under(root, path), stats)) : "") === version;
}

/** What a run that was cut had done. The file that it was at is made whole. */
export function recover(destination: Destination): (Omit<Journal, "run"> & { outcomes: string }) | undefined {
  const { root, journal, shelf } = destination;
  const plan = read({ path: `${journal}/plan` });
  if (!plan) return undefined;
  const { run, writes, note }: Journal = JSON.parse(plan.toString());
  let all = read({ path: `${journal}/progress` })?.toString() ?? "";
  const [path, from, to] = writes[all.length] ?? [];
  if (path !== undefined) {
    const displaced = new Displaced(shelf, run);
    const old = displaced.fileOf(all.length);
    unless([...surprises, ...refusals], () => fs.unlinkSync(draftOf(root, path, run)));
    if (holds(root, path, to ?? "") && (to || statOf(old))) all += outcomes.done;
    else if (from && statOf(old) && !unless(surprises, () => moveIfFree(old, under(root, path))))
      displaced.flag(all.length);
  }
  return { writes, note, outcomes: all };
}
