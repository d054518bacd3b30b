import type { LinesChanged } from "../../contract/batches.js";
import { pullCommitter } from "../../contract/code.js";
import type {
  ChangesPack,
  CommitsPack,
  Diff,
  DiffRequest,
  Pushed,
  PushOrigin,
  PushRequest,
} from "../../contract/code-schemas.js";
import { Refusal, refusal } from "../../contract/errors.js";
import { newId } from "../ids.js";
import type { Errands, Place } from "../jobs/errands.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import { eventsAfter } from "../workspaces/events.js";
import { workspaceRow } from "../workspaces/rows.js";
import { type Answer, ask, type Bytes } from "./answer.js";
import { descentOf } from "./descent.js";
import { ForkPoints } from "./fork-points.js";
import { push } from "./scripts/push.js";
import * as scripts from "./scripts/reading.js";
import { parseStat, statOptions } from "./stat.js";

export type Comparison = Omit<DiffRequest, "against"> & { against?: WorkspaceRow | undefined };

/** Bytes from a guest. Close it, whether or not they were read. */
export interface Download<About = unknown> {
  about?: About;
  body: AsyncIterable<Uint8Array>;
  close(): Promise<void>;
}

const statBytes = 32 * 1024 * 1024;

/** Code into `$HOME/work` and out of it. Git runs only in guests, and all state is on their disks. */
export class Code {
  private readonly errands: Errands;
  private readonly forkPoints: ForkPoints;

  constructor(
    private readonly db: Db,
    errands: Errands,
  ) {
    this.errands = errands;
    this.forkPoints = new ForkPoints(errands);
  }

  haves(workspace: WorkspaceRow, repository = ""): Promise<Download<PushOrigin>> {
    return this.download(workspace, async (place) => {
      const answer = await ask(place, { script: scripts.haves, env: { REPOSITORY: repository } });
      const about = { source: answer.word("source"), commits: answer.ids("commit").slice(0, scripts.recentCommits) };
      return { body: answer.body, about: repository ? undefined : about };
    });
  }

  async push(workspace: WorkspaceRow, request: PushRequest, pack: Bytes): Promise<Pushed> {
    const { files: FILES, repositories: REPOSITORIES = "", applied: APPLIED = "", source: SOURCE = "" } = request;
    const env = { FILES, REPOSITORIES, APPLIED, SOURCE, FORCE: request.force ? "1" : "", PUSH_ID: newId("push") };
    const place = this.errands.inside(workspace);
    try {
      const answer = await ask(place, { script: push, env, input: pack });
      await answer.read(0);
      if (answer.word("clashes")) throw conflict(workspace, answer);
      return {
        written: answer.count("written"),
        deleted: answer.count("deleted"),
        kept: answer.count("kept"),
        kept_head: !!answer.word("kept_head"),
      };
    } finally {
      await place.close();
    }
  }

  async diff(workspace: WorkspaceRow, comparison: Comparison): Promise<Diff> {
    const place = await this.errands.looking(workspace);
    try {
      const { answer, since } = await this.compare(place, workspace, comparison, statOptions);
      const output = await answer.read(statBytes);
      if (!output) throw refusal("diff_too_large", { detail: "The list of changed files is over 32 MiB." });
      return { since, ...parseStat(output) };
    } finally {
      await place.close();
    }
  }

  patch(workspace: WorkspaceRow, comparison: Comparison, binary: boolean): Promise<Download> {
    return this.download(workspace, async (place) => {
      return { body: (await this.compare(place, workspace, comparison, binary ? "--binary" : "-p")).answer.body };
    });
  }

  /** The size of the workspace's default diff. Undefined when it has none to give. */
  async linesChanged(workspace: WorkspaceRow): Promise<LinesChanged | undefined> {
    try {
      const { files, added, removed } = await this.diff(workspace, {});
      return { files, added, removed };
    } catch (error) {
      if (error instanceof Refusal && ["no_code", "program_missing"].includes(error.code)) return undefined;
      throw error;
    }
  }

  async changes(workspace: WorkspaceRow): Promise<Download<ChangesPack>> {
    const { spans: descent, start } = await descentOf(this.db, workspace);
    const start_tree = start && (await this.forkPoints.at(workspace, start)).tree;
    return this.download(workspace, async (place) => {
      const answer = await ask(place, { script: scripts.changes });
      const trees = { before: answer.id("before"), after: answer.id("after"), tree: answer.id("tree"), start_tree };
      const base = {
        push_id: answer.word("push_id"),
        repository: answer.word("commit") !== "",
        source: answer.word("source"),
      };
      // A snapshot that was taken while the files were read may lack some of these changes.
      const { log_seq, head_snapshot_id: snapshot_id } = await workspaceRow(this.db, workspace.id);
      if (descent[0]) descent[0].to = log_seq;
      return { body: answer.body, about: { workspace_id: workspace.id, ...base, ...trees, snapshot_id, descent } };
    });
  }

  commits(workspace: WorkspaceRow, haves: string[]): Promise<Download<CommitsPack>> {
    const { id, name } = workspace;
    return this.download(workspace, async (place) => {
      const input = [Buffer.from(haves.map((have) => `${have}\n`).join(""))];
      const answer = await ask(place, {
        script: scripts.commits,
        env: { COMMITTER: pullCommitter(id), NAME: name },
        input,
      });
      // They travel in a header.
      const submodules = answer
        .texts("submodule")
        .slice(0, 20)
        .map((path) => path.slice(0, 100));
      return {
        body: answer.body,
        about: { workspace_id: id, workspace_name: name, tip: answer.id("tip"), submodules },
      };
    });
  }

  private async compare(place: Place, workspace: WorkspaceRow, { since, against, paths }: Comparison, OPTIONS: string) {
    const run = (OLD = "", input?: Bytes, UNLESS_PUSHED_SINCE = "") =>
      ask(place, {
        script: scripts.diff,
        args: paths ?? [],
        env: { OPTIONS, OLD, UNLESS_PUSHED_SINCE },
        input,
      });

    if (against) {
      const HAVE = (await ask(place, { script: scripts.baseTree })).id("base");
      const other = await this.errands.looking(against);
      try {
        const side = await ask(other, { script: scripts.oldSide, env: { HAVE } });
        return { since: "workspace" as const, answer: await run(side.id("tree"), side.body) };
      } finally {
        await other.close();
      }
    }
    const origin = workspace.origin_snapshot_id;
    if (since === "fork" && !origin && !workspace.parent_id)
      throw refusal("not_a_fork", { detail: `${workspace.name} is no fork.` });
    if (since === "fork" && !origin && (await eventsAfter(this.db, workspace.id, 0))[0]?.data.snapshot_id)
      throw refusal("not_a_fork", { detail: `The snapshot that ${workspace.name} was forked from has been pruned.` });
    if (since === "push" || !origin) return { since: since ?? ("push" as const), answer: await run() };
    const { tree, pack, pushId } = await this.forkPoints.at(workspace, origin);
    const answer = await run(tree, pack, since ? "" : pushId);
    return { since: answer.word("old") ? ("fork" as const) : ("push" as const), answer };
  }

  private async download<About>(
    workspace: WorkspaceRow,
    start: (place: Place) => Promise<Omit<Download<About>, "close">>,
  ): Promise<Download<About>> {
    const place = await this.errands.looking(workspace);
    try {
      return { ...(await start(place)), close: () => place.close() };
    } catch (error) {
      await place.close();
      throw error;
    }
  }
}

function conflict({ name }: WorkspaceRow, answer: Answer): Refusal {
  const [files, commits, total] = [answer.texts("file"), answer.texts("commit"), answer.count("clashes")];
  const lost = [
    total > 0 && `overwrite its changes to ${total} file${total > 1 ? "s" : ""}`,
    commits[0] && "drop its commits",
  ];
  return refusal("push_conflict", {
    detail: `Work was done in ${name}. The push would ${lost.filter(Boolean).join(", and ")}.`,
    ...(files.length > 0 && { files }),
    ...(commits.length > 0 && { commits }),
  });
}
