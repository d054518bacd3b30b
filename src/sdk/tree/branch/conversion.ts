import type { CommitsDetails } from "../../../contract/commit-schemas.js";
import { joined } from "../../../sync/bytes.js";
import { existingBlobs } from "../../../sync/revisions.js";
import { idOf, modeOf, modes, type Version, type Versions } from "../../../sync/versions.js";
import type { Opinions } from "./attributes.js";
import { definedFilters, Filter } from "./filters.js";
import type { NewFile } from "./history.js";
import type { Quarantine } from "./quarantine.js";

/** What the user's own git would have stored for the files that the workspace's git stored. */
export class Conversion {
  private readonly filtered = new Map<NewFile, string>();
  /** Texts that the user's git stores with LF. */
  private readonly texts = new Map<NewFile, "convert" | "auto">();
  private withCrlf = new Set<string>();

  private constructor(private readonly quarantine: Quarantine) {}

  static async of(
    quarantine: Quarantine,
    opinions: Map<NewFile, Opinions>,
    details: CommitsDetails,
    signal: AbortSignal | undefined,
  ): Promise<Conversion> {
    const conversion = new Conversion(quarantine);
    if (opinions.size === 0) return conversion;
    const { git } = quarantine.repository;
    const defined = await definedFilters(git);
    const autocrlf = (await git.line("config", "--type=bool-or-str", "core.autocrlf")) || "false";
    const byFilter = new Map<string, NewFile[]>();
    for (const [file, { user, commit, start }] of opinions) {
      // A commit cannot take a file out of a filter. It can say that a file's line ends matter.
      const filter = [user.filter, commit.filter, start.filter].find((name) => name && defined.has(name));
      const lineEnds = commit.lineEnds ?? user.lineEnds ?? start.lineEnds ?? (autocrlf === "false" ? "keep" : "auto");
      if (filter) byFilter.get(filter)?.push(file) ?? byFilter.set(filter, [file]);
      else if (lineEnds !== "keep") conversion.texts.set(file, lineEnds);
    }
    for (const [name, files] of byFilter) {
      const filter = new Filter(quarantine, name, defined.get(name) ?? "", signal);
      for (const [file, id] of await filter.clean(files, details)) conversion.filtered.set(file, id);
    }
    await conversion.findCrlf();
    return conversion;
  }

  /** `inParent` has the versions that were converted in the commit's first parent. */
  async versionOf(file: NewFile, inParent: Versions): Promise<Version> {
    const id = this.filtered.get(file) ?? (await this.withLf(file, inParent));
    return id ? `${modeOf(file.version)} ${id}` : file.version;
  }

  private async withLf(file: NewFile, inParent: Versions): Promise<string | undefined> {
    const rule = this.texts.get(file);
    if (!rule || !this.withCrlf.has(idOf(file.version))) return undefined;
    const hadCrlf = formerly(file).some(([path, version]) => this.withCrlf.has(idOf(inParent.get(path) ?? version)));
    if (rule === "auto" && hadCrlf) return undefined;
    const { git } = this.quarantine;
    const text = await git.run(["cat-file", "blob", idOf(file.version)]);
    return (await git.run(["hash-object", "-w", "--stdin"], text.replaceAll("\r\n", "\n"))).trim();
  }

  private async findCrlf(): Promise<void> {
    const idsOf = (files: Iterable<NewFile>) => Array.from(files, ({ version }) => idOf(version));
    const found = await this.haveCrlf(idsOf(this.texts.keys()));
    // What the user has stored already, as after a revert, stays as it is.
    const had = await existingBlobs(this.quarantine.repository.git, found);
    const isNew = new Set(found.filter((id) => !had.has(id)));
    for (const file of this.texts.keys()) if (!isNew.has(idOf(file.version))) this.texts.delete(file);
    const earlier = [...this.texts.keys()].flatMap(formerly).map(([, version]) => idOf(version));
    this.withCrlf = new Set([...isNew, ...(await this.haveCrlf(earlier))]);
  }

  /** Git itself tells text from binary, given an index in which each blob is named by its id. */
  private async haveCrlf(ids: string[]): Promise<string[]> {
    if (ids.length === 0) return [];
    const index = await this.quarantine.inNewDirectory(this.quarantine.newIndex());
    await index.run(["update-index", "-z", "--index-info"], joined(ids.map((id) => `${modes.file} ${id}\t${id}`)));
    const lines = await index.list(["ls-files", "-z", "--eol"]);
    return lines.filter((line) => /^i\/(crlf|mixed)/.test(line)).map((line) => line.slice(line.indexOf("\t") + 1));
  }
}

/** What the file was in the first parent: the file at its path, or else those that it may have been renamed from. */
function formerly({ commit, path }: NewFile): [path: string, version: Version][] {
  const [changes] = commit.changes;
  const before = changes.get(path)?.before;
  const earlier = before ? [[path, { before }] as const] : [...changes].filter(([, { after }]) => !after);
  return earlier.filter(([, { before }]) => before.startsWith("100")).map(([path, { before }]) => [path, before]);
}
