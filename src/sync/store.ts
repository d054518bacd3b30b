import { delimiter } from "node:path";
import { type Bytes, joined } from "./bytes.js";
import { Git } from "./git.js";
import type { Site } from "./site.js";
import { indexInfo, type Versions } from "./versions.js";

/** Above this many objects a pack is the better form, and below it packs would pile up. */
export const looseObjects = 200;
const manyObjects = 2000;

/** As git reads a path in a list of alternates. */
export const quoted = (path: string) => `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

/**
 * What Coppice remembers of one working tree: a git directory outside it, whose trees hold the working files byte for
 * byte, with those of submodules in line. So one comparison serves every kind of project.
 *
 * New objects go to a scratch directory, which lasts for one run, until `keep` is called for them.
 */
export class Store {
  /** Reads the store and the scratch, and writes to the scratch. It converts no file, and heeds no one's settings. */
  readonly git: Git;
  /** On the store alone. */
  readonly kept: Git;
  private names = 0;

  private constructor(
    readonly site: Site,
    readonly dir: string,
    readonly scratch: string,
  ) {
    const env = { GIT_DIR: dir, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_COUNT: "0" };
    this.kept = new Git(site, scratch, env).configured(
      ...["core.fileMode=true", "core.symlinks=true", "core.ignoreCase=false", "core.precomposeUnicode=false"],
      ...["core.quotePath=false", "core.compression=1", "core.attributesFile=/dev/null", "pack.window=0"],
    );
    this.git = this.kept.with({ GIT_OBJECT_DIRECTORY: this.objects, ...this.alternates([]) });
  }

  /** `scratch` is a directory of this run's own. */
  static async open(site: Site, dir: string, scratch: string): Promise<Store> {
    const store = new Store(site, dir, scratch);
    const attributes = `${dir}/info/attributes`;
    await site.call("makeDirectories", { paths: [`${store.objects}/pack`, `${dir}/objects/pack`, `${dir}/refs`] });
    if (await site.call("stat", { path: attributes })) return store;
    await site.call("save", { path: `${dir}/HEAD`, data: "ref: refs/heads/none\n" });
    await site.call("save", { path: attributes, data: "* -text -filter -ident !eol !working-tree-encoding !diff\n" });
    return store;
  }

  /** The scratch's objects. */
  get objects(): string {
    return `${this.scratch}/objects`;
  }

  /** Also reads these directories of objects. It does not write what they have, and they may lose it later. */
  borrowing(directories: string[]): Git {
    return this.git.with(this.alternates(directories));
  }

  private alternates(more: string[]) {
    return { GIT_ALTERNATE_OBJECT_DIRECTORIES: [`${this.dir}/objects`, ...more].map(quoted).join(delimiter) };
  }

  /** A path in the scratch that nothing has. */
  newPath(): string {
    return `${this.scratch}/${++this.names}`;
  }

  /** Git with an index of its own, which holds these files. */
  async indexOf(versions: Versions, git = this.git): Promise<Git> {
    const own = git.with({ GIT_INDEX_FILE: this.newPath() });
    if (versions.size > 0) await own.run(["update-index", "-z", "--index-info"], indexInfo(versions));
    return own;
  }

  /** A tree of these files, whose content need not be here. */
  async treeOf(versions: Versions): Promise<string> {
    return (await this.indexOf(versions)).line("write-tree", "--missing-ok");
  }

  /** The size of each of these objects that is here. */
  async sizes(ids: Iterable<string>, git = this.git): Promise<Map<string, number>> {
    const input = joined(new Set(ids), "\n");
    const lines = input
      ? await git.lines(["cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)"], input)
      : [];
    return new Map(
      lines.filter((line) => !line.endsWith("missing")).map((line) => [line.slice(0, 40), +line.slice(41)]),
    );
  }

  /** Makes a blob of raw text. */
  async put(content: string): Promise<string> {
    return (await this.git.run(["hash-object", "-w", "--stdin"], content)).trim();
  }

  /** A pack of exactly these objects. */
  pack(ids: Iterable<string>, git = this.git): AsyncGenerator<Buffer> {
    return git.stream(["pack-objects", "--quiet", "--stdout", "--delta-base-offset"], joined(ids, "\n"));
  }

  /** Takes a pack into the scratch. A `checked` one must pass git's strict checks of each object. */
  async receive(pack: Bytes, checked = false): Promise<void> {
    await this.git.run(["index-pack", "--stdin", ...(checked ? ["--fsck-objects"] : [])], pack);
  }

  /** Copies objects into the store itself, each only once. */
  async keep(ids: Iterable<string>, git = this.git): Promise<void> {
    const wanted = [...new Set(ids)];
    // For each object that it lacks, git looks for new packs.
    const listAll = ["cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)"];
    const had =
      wanted.length > manyObjects ? new Set(await this.kept.lines(listAll)) : await this.sizes(wanted, this.kept);
    const lacking = wanted.filter((id) => !had.has(id));
    if (lacking.length > looseObjects)
      await git.run(["pack-objects", "--quiet", `${this.dir}/objects/pack/pack`], joined(lacking, "\n"));
    else if (lacking.length > 0) await this.kept.run(["unpack-objects", "-q"], this.pack(lacking, git));
  }
}
