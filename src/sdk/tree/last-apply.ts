import { createHash } from "node:crypto";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ChangesPack, Span } from "../../contract/code-schemas.js";
import { localHome } from "../../contract/local-home.js";
import { type ConflictKind, merge } from "./merge.js";
import type { Scratch } from "./scratch.js";
import { digest, readVersion, same, type Version } from "./versions.js";

const keptMs = 30 * 86_400_000;
const remove = (dir: string) => rm(dir, { recursive: true, force: true });
const hash = (...parts: unknown[]) => createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 24);
const shelf = () => join(localHome(process.env).dir, "applied");
const namesOnShelf = () => readdir(shelf()).catch((): string[] => []);

export interface Entry {
  /** The digest of the local file before any of the workspace's changes came to it. */
  original: string;
  /** Stays once it is resolved, until the workspace changes the file again. */
  conflict?: ConflictKind | undefined;
  /** Where the workspace's version was put instead. */
  copy?: string | undefined;
}

export type Journal = Map<string, Entry>;

interface Stored {
  span: Span;
  tree: string;
  at: number;
  entries: [string, Entry][];
}

/**
 * What an earlier apply brought to a directory, of work that the workspace has since built on. The next merges from
 * there, so that a line which was changed twice is no conflict. Losing it loses no work.
 */
export class LastApply {
  private constructor(
    private readonly root: string,
    private readonly about: ChangesPack,
    private readonly dir = "",
    readonly journal: Journal = new Map(),
  ) {}

  static async isAnyFor(root: string): Promise<boolean> {
    return (await namesOnShelf()).some((name) => name.startsWith(hash(root)));
  }

  /** Work that a rewind left behind, or that a parent did after the fork, is not this workspace's to take back. */
  static async open(root: string, about: ChangesPack): Promise<LastApply> {
    const records: (Stored & { dir: string })[] = [];
    for (const name of await namesOnShelf()) {
      if (!name.startsWith(`${hash(root)}-${hash(about.push_id)}-`)) continue;
      const dir = join(shelf(), name);
      const stored = await readFile(join(dir, "journal.json"), "utf8")
        .then(JSON.parse)
        .catch(() => undefined);
      if (stored) records.push({ ...stored, dir });
    }
    records.sort((one, other) => other.at - one.at);
    const [own = [], ...earlier] = (about.descent ?? []).map(({ workspace_id, from, to }) =>
      records.filter(({ span }) => span.workspace_id === workspace_id && span.from === from && span.to <= to),
    );
    const [found] = [...own, ...records.filter(({ tree }) => tree === about.start_tree), ...earlier.flat()];
    return new LastApply(root, about, found?.dir, new Map(found?.entries));
  }

  /** A file of the journal as it was pushed (`before`), or as the workspace had it then (`after`). */
  version(side: "before" | "after", path: string): Version | undefined {
    return readVersion(join(this.dir, side), path);
  }

  /** The journal, less the files from which the user has since taken all that came. */
  async standing(scratch: Scratch): Promise<Journal> {
    const undone = new Set<string>();
    const reset = new Set<string>();
    for (const [path, { original }] of this.journal) {
      const [ours, before, after] = [
        readVersion(this.root, path),
        this.version("before", path),
        this.version("after", path),
      ];
      if (same(ours, after)) continue;
      if (same(ours, before) && digest(ours) !== original) reset.add(path);
      const without = digest(ours) === original ? { version: ours } : await merge(scratch, after, ours, before);
      if (!without.conflict && same(without.version, ours)) undone.add(path);
    }
    // To keep one's own side of a conflict is a resolution, unless that side or the rest of the apply has gone too.
    const clean = [...this.journal].filter(([, { conflict }]) => !conflict);
    const isAllUndone = clean.length > 0 && clean.every(([path]) => undone.has(path));
    return new Map(
      [...this.journal].filter(
        ([path, { conflict }]) => !undone.has(path) || (conflict && !isAllUndone && !reset.has(path)),
      ),
    );
  }

  /** Makes a directory for the next record. `work` fills its `before` and `after`, and the journal. */
  async replace<Result>(work: (dir: string, journal: Journal) => Promise<Result>): Promise<Result> {
    await mkdir(shelf(), { recursive: true, mode: 0o700 });
    for (const name of await namesOnShelf()) {
      const dir = join(shelf(), name);
      const { mtimeMs } = await stat(dir).catch(() => ({ mtimeMs: Date.now() }));
      if (dir !== this.dir && mtimeMs < Date.now() - keptMs) await remove(dir);
    }
    const { push_id, descent: [span] = [], snapshot_id, tree } = this.about;
    // The record from before a snapshot stays, for what is forked from that or rewound to it.
    const name = [hash(this.root), hash(push_id), hash(span?.workspace_id, span?.from, snapshot_id)].join("-");
    const draft = await mkdtemp(join(shelf(), "draft-"));
    try {
      const journal: Journal = new Map();
      const result = await work(draft, journal);
      if (!span) return result;
      const stored: Stored = { span, tree, at: Date.now(), entries: [...journal] };
      await writeFile(join(draft, "journal.json"), JSON.stringify(stored));
      await remove(join(shelf(), name));
      await rename(draft, join(shelf(), name));
      return result;
    } finally {
      await remove(draft);
    }
  }
}
