import { createWriteStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import pLimit from "p-limit";
import type { CommitsDetails } from "../../../contract/commit-schemas.js";
import { refusal } from "../../../contract/errors.js";
import { bytesOf, joined, textOf } from "../../../sync/bytes.js";
import { type Git, GitFailed } from "../../../sync/git.js";
import { existingBlobs, rawDiff } from "../../../sync/revisions.js";
import { together } from "../../../sync/together.js";
import { idOf } from "../../../sync/versions.js";
import { attributesOf } from "./attributes.js";
import type { NewFile } from "./history.js";
import type { Quarantine } from "./quarantine.js";

const atOnce = 4;
const gitCryptHeader = "\0GITCRYPT\0";

/** The commands of each filter that the user's own config defines, by its name. */
export async function definedFilters(git: Git): Promise<Map<string, string>> {
  const filters = new Map<string, string>();
  for (const entry of await git.list(["config", "-z", "--list"])) {
    const [, name, command = ""] = /^filter\.([^\n]+)\.(?:clean|process|required)(?:\n(.*))?$/s.exec(entry) ?? [];
    if (name) filters.set(name, `${filters.get(name) ?? ""}${command}\n`);
  }
  return filters;
}

/** One of the user's clean filters. */
export class Filter {
  constructor(
    private readonly quarantine: Quarantine,
    private readonly name: string,
    private readonly commands: string,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** The blob that the user's git stores for each file. A file that is in that form already is left out. */
  async clean(files: NewFile[], { stored, large_files }: CommitsDetails): Promise<Map<NewFile, string>> {
    const isStored = new Set(stored);
    const unknown = files.filter(({ version }) => !isStored.has(idOf(version)));
    if (unknown.length === 0) return new Map();
    // This names the filter for paths at which the user's working tree does not.
    const fallback = this.quarantine.newPath();
    await writeFile(fallback, bytesOf(`* filter=${this.name}\n`));
    const git = this.quarantine.git.configured(`core.attributesFile=${fallback}`, "core.safecrlf=false");
    return /\bgit[- ]lfs\b/.test(this.commands)
      ? this.cleanLarge(git, unknown, new Map(large_files))
      : this.cleanEach(git, unknown);
  }

  /**
   * The filter runs in the user's working tree, as its command expects, and gets the content on its input. In a checkout
   * of the pulled files, a command such as `./clean.sh` would be the workspace's program.
   */
  private async cleanEach(git: Git, files: NewFile[]): Promise<Map<NewFile, string>> {
    const stored = await this.storedBefore(files.map(({ version }) => idOf(version)));
    const clean = async (path: string, id: string) => {
      if (stored.has(id) || (await this.isEncrypted(id))) return id;
      const args = ["hash-object", "-w", "--stdin", `--path=${textOf(path)}`];
      return (await this.run(git, args, git.stream(["cat-file", "blob", id]), JSON.stringify(textOf(path)))).trim();
    };
    // A filter may give another result each time, and commits that agree on a file must go on agreeing.
    const results = new Map<string, Promise<string>>();
    return new Map(
      await inTurns(files, this.signal, async (file) => {
        const key = `${idOf(file.version)} ${file.path}`;
        const result = results.get(key) ?? clean(file.path, idOf(file.version));
        results.set(key, result);
        return [file, await result] as const;
      }),
    );
  }

  /**
   * LFS takes the size of its input from the file of that name in the working tree, and keeps only the first 1,024
   * bytes if that file is small. So it gets real files, which are named by their ids. It leaves a pointer as it is.
   */
  private async cleanLarge(git: Git, files: NewFile[], contents: Map<string, string>): Promise<Map<NewFile, string>> {
    const contentOf = ({ version }: NewFile) => contents.get(idOf(version)) ?? idOf(version);
    const ids = [...new Set(files.map(contentOf))];
    const there = await this.quarantine.inNewDirectory(git.configured("core.autocrlf=false"));
    await inTurns(ids, this.signal, (id) =>
      pipeline(git.stream(["cat-file", "blob", id]), createWriteStream(join(there.cwd, id))),
    );
    const output = await this.run(there, ["hash-object", "-w", "--stdin-paths"], joined(ids, "\n"), "a pulled file");
    const pointers = new Map(output.split("\n").map((pointer, at) => [ids[at], pointer]));
    return new Map(files.map((file) => [file, pointers.get(contentOf(file)) ?? ""]));
  }

  private async run(git: Git, args: string[], input: string | AsyncIterable<Buffer>, what: string): Promise<string> {
    return git.run(args, input).catch((error) => {
      if (!(error instanceof GitFailed)) throw error;
      const detail = `Your git filter ${textOf(this.name)} is required, and failed on ${what}. ${error.message}`;
      throw refusal("filter_failed", { detail });
    });
  }

  /** Those of the blobs that the user's history has under this filter, as when the workspace restores an old version. */
  private async storedBefore(ids: string[]): Promise<Set<string>> {
    const { git } = this.quarantine.repository;
    const had = [...(await existingBlobs(git, [...new Set(ids)]))];
    const places: { id: string; path: string }[] = [];
    // A command line has room for this many.
    for (let from = 0; from < had.length; from += 1000) {
      const wanted = had.slice(from, from + 1000).map((id) => `--find-object=${id}`);
      const args = ["diff-tree", "--stdin", "--root", "-m", "--no-commit-id", ...rawDiff, ...wanted];
      const fields = (await git.run(args, git.stream(["rev-list", "--all"]))).split("\0");
      for (let at = 0; at + 1 < fields.length; at += 2)
        places.push({ id: fields[at]?.split(" ")[3] ?? "", path: fields[at + 1] ?? "" });
    }
    const paths = places.map(({ path }) => path);
    const attributes = await attributesOf(git, paths);
    return new Set(places.filter(({ path }) => attributes.get(path)?.filter === this.name).map(({ id }) => id));
  }

  /** Git-crypt would encrypt it again. The workspace may have it from a remote, so that the user has never seen it. */
  private async isEncrypted(id: string): Promise<boolean> {
    if (!this.commands.includes("git-crypt")) return false;
    for await (const start of this.quarantine.git.stream(["cat-file", "blob", id]))
      return start.toString("latin1", 0, gitCryptHeader.length) === gitCryptHeader;
    return false;
  }
}

/** After a failure no more work starts, and what has started ends before the failure is thrown. */
async function inTurns<Item, Result>(
  items: Item[],
  signal: AbortSignal | undefined,
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const limit = pLimit(atOnce);
  let failed = false;
  const turns = items.map((item) =>
    limit(async () => {
      if (failed) throw new Error("An earlier file failed.");
      signal?.throwIfAborted();
      return work(item).catch((error) => {
        failed = true;
        throw error;
      });
    }),
  );
  return together(turns);
}
