import { mkdir, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { CommitsDetails, CommitsPack } from "../../../contract/commit-schemas.js";
import { joined, textOf } from "../../../sync/bytes.js";
import { type Git, GitFailed } from "../../../sync/git.js";
import type { Repository } from "../../../sync/repository.js";
import { withIndex } from "../../../sync/revisions.js";
import { quoted } from "../../../sync/store.js";
import { unsafe } from "../../../sync/work-pack.js";
import type { Pack } from "../../code.js";

/** A temporary place for a pull's objects. The user's repository gets only those that the finished commits need. */
export class Quarantine {
  /** The user's git, with the user's settings. It reads the repository and the quarantine, and writes here. */
  readonly git: Git;
  private names = 0;

  private constructor(
    readonly repository: Repository,
    private readonly dir: string,
  ) {
    this.git = repository.git.with({
      GIT_OBJECT_DIRECTORY: join(dir, "objects"),
      GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted(repository.objects),
    });
  }

  static async open(repository: Repository, scratch: string): Promise<Quarantine> {
    const dir = await mkdtemp(join(scratch, "repository-"));
    await mkdir(join(dir, "objects/pack"), { recursive: true });
    return new Quarantine(repository, dir);
  }

  newPath(): string {
    return join(this.dir, String(++this.names));
  }

  newIndex(): Git {
    return withIndex(this.git, this.newPath());
  }

  /** `git`, with an empty directory as its working tree. */
  async inNewDirectory(git = this.git): Promise<Git> {
    const dir = this.newPath();
    await mkdir(dir);
    return git.with({ GIT_WORK_TREE: dir }, dir);
  }

  /** Stores a guest's pack, if each object passes git's strict checks, and its commits then lack nothing. */
  async receive({ about, pack }: Pack<CommitsPack>): Promise<CommitsDetails> {
    try {
      await this.git.run(["index-pack", "--stdin", "--fsck-objects"], pack);
      const blob = CommitsPack.safeParse(about).data?.details;
      const text = blob && textOf(await this.git.run(["cat-file", "blob", blob]));
      const details = text && CommitsDetails.safeParse(JSON.parse(text)).data;
      if (!details) throw unsafe("The workspace did not describe its commits.");
      const tips = [about.tip, ...details.also];
      const types = await this.git.lines(["cat-file", "--batch-check=%(objecttype)"], joined(tips, "\n"));
      if (types.some((type) => type !== "commit")) throw unsafe("The workspace sent no commit.");
      await this.git.run(["rev-list", "--objects", "--quiet", "--stdin", "--not", "--all", "--"], joined(tips, "\n"));
      return details;
    } catch (error) {
      if (!(error instanceof GitFailed || error instanceof SyntaxError)) throw error;
      throw unsafe(`What the workspace sent does not pass git's checks. ${error.message}`);
    }
  }

  /** Copies these commits to the repository, with all that they need, as one pack. */
  async release(commits: string[]): Promise<void> {
    const objects = await this.git.run(
      ["rev-list", "--objects", "--stdin", "--not", "--all", "--"],
      joined(commits, "\n"),
    );
    if (!objects) return;
    const pack = this.git.stream(["pack-objects", "--quiet", "--stdout", "--delta-base-offset"], objects);
    await this.repository.git.run(["index-pack", "--stdin"], pack);
  }
}
