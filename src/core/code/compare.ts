import { codeLimits } from "../../contract/code.js";
import type { Diff, FileChange } from "../../contract/code-schemas.js";
import { refusal } from "../../contract/errors.js";
import { textOf } from "../../sync/bytes.js";
import type { Git } from "../../sync/git.js";
import { treesOf } from "../../sync/work-pack.js";
import type { GuestTree } from "./guest-tree.js";
import { captureWork, type OwnWork } from "./own-work.js";

/** A workspace's changes, ready for git to show. */
export class Comparison {
  private constructor(
    private readonly git: Git,
    private readonly sides: string[] | undefined,
  ) {}

  /** Only the files that match the `pathspecs` are read. */
  static async of(tree: GuestTree, work: OwnWork, pathspecs: string[] = []): Promise<Comparison> {
    const { store } = tree;
    const changes = new Map(work.changes);
    if (pathspecs.length > 0) {
      const { before, after } = await treesOf(store, changes);
      const matching = new Set(
        await store.git.list(["diff-tree", "-r", "-z", "--name-only", before, after, "--", ...pathspecs]),
      );
      for (const path of changes.keys()) if (!matching.has(path)) changes.delete(path);
    }
    await captureWork(tree, { ...work, changes });
    return new Comparison(
      await tree.reader(),
      changes.size > 0 ? Object.values(await treesOf(store, changes)) : undefined,
    );
  }

  async *patch(binary: boolean): AsyncGenerator<Buffer> {
    if (this.sides) yield* this.git.stream(["diff-tree", "-r", "-M", binary ? "--binary" : "-p", ...this.sides]);
  }

  async stat(): Promise<Omit<Diff, "since">> {
    return parseStat(
      this.sides ? await this.git.list(["diff-tree", "-r", "-z", "-M", "--raw", "--numstat", ...this.sides]) : [],
    );
  }
}

const statuses: Record<string, FileChange["status"]> = { A: "added", D: "deleted", R: "renamed" };

/** Git gives every file's status and paths first, and then every file's counts. */
export function parseStat(fields: string[]): Omit<Diff, "since"> {
  let at = 0;
  const next = () => textOf(fields[at++] ?? "");
  const changes: FileChange[] = [];
  while (fields[at]?.startsWith(":")) {
    const status = statuses[next().split(" ")[4]?.[0] ?? ""] ?? "modified";
    const from = status === "renamed" ? next() : undefined;
    changes.push({ path: next(), status, from, added: null, removed: null });
  }
  const totals = { files: changes.length, added: 0, removed: 0 };
  for (const change of changes) {
    const [, added, removed] = /^(\d{1,10}|-)\t(\d{1,10}|-)\t/.exec(next()) ?? [];
    if (!added || !removed)
      throw refusal("git_failed", { detail: "Git in the workspace gave an answer that makes no sense." });
    if (change.from !== undefined) at += 2;
    if (added === "-" || removed === "-") continue;
    totals.added += change.added = Number(added);
    totals.removed += change.removed = Number(removed);
  }
  return { ...totals, changes: changes.slice(0, codeLimits.listedFiles) };
}
