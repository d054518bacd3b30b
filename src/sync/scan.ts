import { z } from "zod";
import { joined } from "./bytes.js";
import { type Git, GitFailed } from "./git.js";
import { type Listing, listFiles, type Top } from "./listing.js";
import { readRecord, saveRecord } from "./records.js";
import type { Repository } from "./repository.js";
import type { Store } from "./store.js";
import { together } from "./together.js";
import { indexInfo, modeOf, modes, parseVersions, type Versions } from "./versions.js";

const paths = z.array(z.string());
const anyId = "1".repeat(40);

/** What the last scan saw, so that the next need not list the tracked files. It holds for one state of the index. */
const Memory = z.object({
  stamp: z.string().optional(),
  indexes: z.array(
    z.object({
      prefix: z.string(),
      stamp: z.string(),
      submodules: paths,
      skipped: z.array(z.tuple([z.string(), z.string()])),
    }),
  ),
  untracked: paths,
  /** Git sees them, and they are not on disk. */
  absent: paths,
});
type Memory = z.infer<typeof Memory>;

export interface Scan {
  repositories: Repository[];
  /** What a sparse checkout leaves out, with the versions that git stores. */
  hidden: Versions;
}

/**
 * Keeps the store's index equal to the files that the project's own git sees, byte for byte. The index is only a
 * cache: it names each content, and the store need not have it. Scans of one tree must take turns.
 */
export class Scanner {
  private memory: Memory | undefined;

  /** `trustsModes` is false on a disk that has no executable bits or symlinks. The project's index then gives them. */
  constructor(
    private readonly store: Store,
    private readonly top: Top,
    readonly index: Git,
    private readonly trustsModes: boolean,
  ) {}

  async scan(): Promise<Scan> {
    const { site, dir } = this.store;
    const [stamp, recalled] = await together([
      this.stamp(),
      readRecord(site, `${dir}/scan.json`, Memory).catch(() => undefined),
      site.call("remove", { paths: [`${dir}/index.lock`] }),
    ]);
    const memory = stamp && recalled?.stamp === stamp ? recalled : undefined;
    const [touched, { listing, added, dropped }] = await together([
      this.index.list(["diff-files", "-z", "--name-only"]),
      this.sinceLastScan(memory).then((found) => found ?? this.afresh()),
    ]);
    const changed = touched.filter((path) => !dropped.has(path));
    const unknown = await this.takeModes(listing);
    const absent = await this.update([...changed, ...unknown], added, dropped);
    const { repositories, indexes, untracked } = listing;
    this.memory = { indexes, untracked, absent };
    if (!memory || touched.length > 0 || JSON.stringify({ stamp, ...this.memory }) !== JSON.stringify(memory))
      await this.remember();
    const isAbsent = new Set(absent);
    const hidden = new Map(indexes.flatMap(({ skipped }) => skipped.filter(([path]) => isAbsent.has(path))));
    return { repositories, hidden };
  }

  /** Also indexes those of these files that are there, though git ignores them. Resolves to whether any is. */
  async follow(paths: string[]): Promise<boolean> {
    const absent = await this.update([], paths, []);
    if (absent.length < paths.length) await this.remember();
    return absent.length < paths.length;
  }

  /** Fills the index from a tree that the files were just written from, and reads them. Later comparisons with it are quick. */
  async prime(tree: string): Promise<void> {
    await this.store.site.call("remove", { paths: [`${this.store.dir}/index.lock`] });
    await this.index.run(["read-tree", "--reset", tree]);
    await this.index.run(["update-index", "-q", "--refresh"], "", 128);
  }

  /** Notes the modes of files that were just written, on a disk that cannot show them. */
  async keepModes(written: Versions): Promise<void> {
    if (this.trustsModes) return;
    await this.store.site.call("remove", { paths: [`${this.store.dir}/index.lock`] });
    await this.enter(new Map([...written].filter(([, version]) => version && modeOf(version) !== modes.file)));
  }

  private async sinceLastScan(memory: Memory | undefined) {
    const listing = memory && (await listFiles(this.top, memory.indexes));
    if (!listing) return undefined;
    const wasUntracked = new Set(memory.untracked);
    const untracked = new Set(listing.untracked);
    const dropped = new Set(memory.untracked.filter((path) => !untracked.has(path)));
    const added = [...listing.untracked.filter((path) => !wasUntracked.has(path)), ...memory.absent];
    return { listing, added: added.filter((path) => !dropped.has(path)), dropped };
  }

  private async afresh() {
    const [listing, indexed] = await together([listFiles(this.top), this.index.list(["ls-files", "-z"])]);
    const tracked = listing.tracked.map((entry) => entry.slice(entry.indexOf("\t") + 1));
    const dropped = new Set(indexed);
    // A path with a conflict is listed once for each side.
    const added = [...new Set([...tracked, ...listing.untracked])].filter((path) => !dropped.delete(path));
    return { listing, added, dropped };
  }

  /** Resolves to the paths that must be read again. */
  private async takeModes({ tracked }: Listing): Promise<string[]> {
    if (this.trustsModes || tracked.length === 0) return [];
    const indexed = parseVersions(await this.index.list(["ls-files", "-sz"]));
    const differing = [...parseVersions(tracked)].filter(
      ([path, version]) => modeOf(version) !== modeOf(indexed.get(path) ?? ""),
    );
    await this.enter(new Map(differing.map(([path, version]) => [path, `${modeOf(version)} ${anyId}`])));
    return differing.map(([path]) => path);
  }

  /** Resolves to those of the paths, `indexed` already or `added`, at which there is no file. */
  private async update(indexed: string[], added: string[], dropped: Iterable<string>): Promise<string[]> {
    const { site, root } = this.top;
    const paths = [...new Set([...indexed, ...added])];
    const present = new Set(paths.length > 0 ? await site.call("present", { root, paths }) : []);
    await this.enter(new Map([...dropped, ...indexed.filter((path) => !present.has(path))].map((path) => [path, ""])));
    try {
      if (present.size > 0)
        await this.index.run(["update-index", "-z", "--info-only", "--add", "--replace", "--stdin"], joined(present));
    } catch (error) {
      if (!(error instanceof GitFailed)) throw error;
      // Git gives up on a file that goes or shrinks while it reads. These entries make the next scan read again.
      const found = await site.call("look", { root, paths: [...present], inside: 0 });
      await site.call("remove", { paths: [`${this.store.dir}/index.lock`] });
      await this.enter(new Map([...present].map((path) => [path, found.get(path)?.version ?? ""])));
      for (const path of present) if (!found.get(path)?.version) present.delete(path);
    }
    return paths.filter((path) => !present.has(path));
  }

  private async enter(versions: Versions): Promise<void> {
    if (versions.size > 0) await this.index.run(["update-index", "-z", "--index-info"], indexInfo(versions));
  }

  private async stamp(): Promise<string | undefined> {
    return (await this.store.site.call("stat", { path: `${this.store.dir}/index` }))?.stamp;
  }

  /** Call it after anything else has written the index and left its entries as they were. */
  async remember(): Promise<void> {
    await saveRecord(this.store.site, `${this.store.dir}/scan.json`, { ...this.memory, stamp: await this.stamp() });
  }
}
