import { z } from "zod";
import { ConflictKind } from "../contract/code-schemas.js";
import { type Labels, mergeTexts } from "./merge.js";
import { readRecord, saveRecord, Version } from "./records.js";
import type { Store } from "./store.js";
import { type Seen, survey, Writes } from "./transfer.js";
import { idOf } from "./versions.js";
import type { WorkingTree } from "./working-tree.js";

/** What a tree has received of one change. */
export const Entry = z.object({
  before: Version,
  after: Version,
  /** The tree's own file before any of that work came to it, and as it was left. */
  original: Version,
  written: Version,
  /** Stays once it is resolved, until the source changes the file again. */
  conflict: ConflictKind.optional(),
  copy: z.string().optional(),
  /** What was merged to give the markers, so that newer work can give one set in their place. */
  merged: z.object({ base: Version, ours: Version }).optional(),
});
export type Entry = z.infer<typeof Entry>;
export const Entries = z.array(z.tuple([z.string(), Entry]));

/**
 * What one apply or merge brought to a tree. The next one from the same line of work merges from there, so a line that
 * was changed twice is no conflict.
 */
export const Receipt = z.object({
  /** The id and the name of the workspace that the work came from. */
  from: z.array(z.string()),
  /** Names what the changes were made to. */
  base: z.string(),
  /** The earlier states that this one has built on. */
  replaces: z.array(z.string()),
  entries: Entries,
  writes: Writes,
  isCut: z.boolean(),
});
export type Receipt = z.infer<typeof Receipt>;

export const ReceiptName = z.string().regex(/^\d+-\w+-[0-9a-f]{16}$/);
export const receiptName = (pushId: string, state: string) => `${Date.now()}-${pushId}-${state}`;
export const partsOf = (name: string) => {
  const [at = "", pushId = "", state = ""] = name.split("-");
  return { at: Number(at), pushId, state };
};

export class Receipts {
  readonly dir: string;

  constructor(private readonly store: Store) {
    this.dir = `${store.dir}/receipts`;
  }

  /** Newest first. */
  async names(): Promise<string[]> {
    const names = await this.store.site.call("list", { path: this.dir });
    return names
      .filter((name) => ReceiptName.safeParse(name).success)
      .sort()
      .reverse();
  }

  read(name: string): Promise<Receipt | undefined> {
    return readRecord(this.store.site, `${this.dir}/${name}`, Receipt);
  }

  save(name: string, receipt: Receipt): Promise<void> {
    return saveRecord(this.store.site, `${this.dir}/${name}`, receipt);
  }

  remove(names: string[]): Promise<void> {
    return this.store.site.call("remove", { paths: names.map((name) => `${this.dir}/${name}`) });
  }

  /**
   * What has come of the states in a trail. There are several receipts only where lines of work were merged. Work that
   * a rewind left behind, or that a parent did after the fork, is in no such state.
   */
  async along(trail: string[], pushId?: string) {
    const entries = new Map<string, Entry & { base: string }>();
    const covered = new Set<string>();
    const states: string[] = [];
    for (const name of await this.names()) {
      const { state, ...parts } = partsOf(name);
      const receipt =
        parts.pushId === (pushId ?? parts.pushId) &&
        trail.includes(state) &&
        !covered.has(state) &&
        (await this.read(name));
      if (!receipt) continue;
      states.push(state);
      for (const each of [state, ...receipt.replaces]) covered.add(each);
      for (const [path, entry] of receipt.entries)
        if (!entries.has(path)) entries.set(path, { ...entry, base: receipt.base });
    }
    return { entries, states, covered: trail.filter((state) => covered.has(state)) };
  }
}

/** Every content that a receipt needs. */
export function idsIn({ entries, writes }: Pick<Receipt, "entries" | "writes">): string[] {
  const versions = [
    ...entries.flatMap(([, { before, after, merged }]) => [before, after, merged?.base, merged?.ours]),
    ...writes.flatMap(([, from, to]) => [from, to]),
  ];
  return versions.flatMap((version) => (version ? idOf(version) : []));
}

/** The entries that the tree's files still come from: their owner has kept, edited or resolved what was brought. */
export async function standing(
  tree: WorkingTree,
  entries: Map<string, Entry>,
  labels: Labels,
  known?: Map<string, Seen>,
) {
  const seen = known ?? (await survey(tree, entries));
  const now = (path: string) => seen.get(path)?.version ?? "";
  const open = await withCopies(tree, entries);

  // A file from which the change cannot be taken out has lost it already.
  const undone = new Set<string>();
  const edited: [string, Entry][] = [];
  for (const [path, entry] of entries) {
    if (now(path) === entry.after) continue;
    if ([entry.original, entry.before].includes(now(path))) undone.add(path);
    else if (now(path) !== entry.written) edited.push([path, entry]);
  }
  await tree.capture(new Map(edited.map(([path]) => [path, now(path)])));
  const sides = edited.map(([path, { before, after }]) => ({ ours: now(path), base: after, theirs: before }));
  const without = await mergeTexts(tree.store, sides, labels);
  for (const [at, [path]] of edited.entries()) if (without[at]?.version === now(path)) undone.add(path);

  // To keep one's own side of a conflict is a resolution, unless that side or the rest of the apply has gone too.
  const clean = [...entries].filter(([, { conflict, original, written }]) => !conflict && original !== written);
  const isAllUndone = clean.length > 0 && clean.every(([path]) => undone.has(path));
  const stands = (path: string, { conflict, before, after, original, written }: Entry) => {
    if (now(path) === after) return true;
    if (!conflict) return !undone.has(path) || (original === written && now(path) === written);
    if (open.has(path)) return false;
    // To clear the way for a version that was set aside is to ask for it.
    const isCleared = now(path) === before && !seen.get(path)?.obstacle;
    return !isCleared && !(isAllUndone && undone.has(path));
  };
  return new Map([...entries].filter(([path, entry]) => stands(path, entry)));
}

/** The conflicts whose copy is still there as it was written. */
async function withCopies({ site, root }: WorkingTree, entries: Map<string, Entry>): Promise<Set<string>> {
  const copied = [...entries].filter(([, { copy }]) => copy);
  if (copied.length === 0) return new Set();
  const found = await site.call("look", { root, paths: copied.map(([, { copy = "" }]) => copy), inside: 0 });
  const isThere = ({ copy = "", after }: Entry) => idOf(found.get(copy)?.version ?? "") === idOf(after);
  return new Set(copied.filter(([, entry]) => isThere(entry)).map(([path]) => path));
}
