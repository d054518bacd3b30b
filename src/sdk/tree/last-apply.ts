import { createHash } from "node:crypto";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { ChangesPack } from "../../contract/code-schemas.js";
import { localHome } from "../../contract/local-home.js";
import { readVersion, type Version } from "./versions.js";

const keptMs = 30 * 86_400_000;
const remove = (dir: string) => rm(dir, { recursive: true, force: true });

/** For each path: the digest of the local file before any of the workspace's changes came to it. */
export type Journal = Map<string, string>;

/**
 * What the last apply from a workspace brought to a directory. The next merges from there, so that a line which the
 * workspace has changed twice is no conflict. Losing it loses no work.
 */
export class LastApply {
  private constructor(
    private readonly dir: string,
    readonly journal: Journal,
  ) {}

  static async open(root: string, { workspace_id, push_id }: ChangesPack): Promise<LastApply> {
    const key = createHash("sha256").update(JSON.stringify([root, workspace_id, push_id]));
    const dir = join(localHome(process.env).dir, "applied", key.digest("hex").slice(0, 32));
    return new LastApply(dir, new Map(JSON.parse(await readFile(join(dir, "journal.json"), "utf8").catch(() => "[]"))));
  }

  /** The file as it was pushed (`before`), or as the workspace had it then (`after`). */
  version(side: "before" | "after", path: string): Version | undefined {
    return readVersion(join(this.dir, side), path);
  }

  /** Makes a directory for the next record. `work` fills its `before` and `after`, and the journal. */
  async replace<Result>(work: (dir: string, journal: Journal) => Promise<Result>): Promise<Result> {
    const all = dirname(this.dir);
    await mkdir(all, { recursive: true, mode: 0o700 });
    for (const name of await readdir(all)) {
      const dir = join(all, name);
      const { mtimeMs } = await stat(dir).catch(() => ({ mtimeMs: Date.now() }));
      if (dir !== this.dir && mtimeMs < Date.now() - keptMs) await remove(dir);
    }
    const draft = await mkdtemp(`${this.dir}-`);
    try {
      const journal: Journal = new Map();
      const result = await work(draft, journal);
      await writeFile(join(draft, "journal.json"), JSON.stringify([...journal]));
      await remove(this.dir);
      await rename(draft, this.dir);
      return result;
    } finally {
      await remove(draft);
    }
  }
}
