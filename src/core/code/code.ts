import type { LinesChanged } from "../../contract/batches.js";
import {
  ChangesPack,
  type ChangesRequest,
  type Diff,
  type DiffRequest,
  type Merged,
  type Pushed,
  type PushOrigin,
  type PushRequest,
} from "../../contract/code-schemas.js";
import type { CommitsPack, CommitsRequest } from "../../contract/commit-schemas.js";
import { Refusal, refusal } from "../../contract/errors.js";
import type { Bytes } from "../../sync/bytes.js";
import { together } from "../../sync/together.js";
import { unpackWork } from "../../sync/work-pack.js";
import type { Errands } from "../jobs/errands.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import { eventsAfter } from "../workspaces/events.js";
import { changesOf } from "./changes.js";
import { commitsOf } from "./commits.js";
import { Comparison } from "./compare.js";
import { commonSnapshot, ForkPoints, startingSnapshot } from "./fork-points.js";
import { receivePush } from "./incoming.js";
import { mergeInto, requireSameProject } from "./merge.js";
import { type OtherSide, otherSide, receiveSide } from "./other-side.js";
import { ownWork, stateOf } from "./own-work.js";
import { push } from "./push.js";
import { tipsOf } from "./repositories/prepare.js";
import { ownTips } from "./tips.js";
import { extendTrail, trailOf } from "./trails.js";
import { type Download, type Visit, Visits } from "./visits.js";

export type DiffOptions = Omit<DiffRequest, "against" | "since"> & {
  against?: WorkspaceRow | undefined;
  /** `latest` is the push or the fork, whichever is later. */
  since?: DiffRequest["since"] | "latest";
};

/** Takes a snapshot of the workspace, and gives its id. */
type Snapshot = () => Promise<string>;

/** Code into `$HOME/work` and out of it. Git runs only in guests, and all state but the trails is on their disks. */
export class Code {
  private readonly visits = new Visits();
  private readonly forkPoints: ForkPoints;

  constructor(
    private readonly db: Db,
    private readonly errands: Errands,
  ) {
    this.forkPoints = new ForkPoints(errands, this.visits);
  }

  /** What a push need not send. */
  haves(workspace: WorkspaceRow, asked: { repository?: string | undefined; list: boolean; trail: boolean }) {
    return this.download<PushOrigin>(workspace, async ({ tree, inTurn }) => {
      const { site, root, store } = tree;
      if (asked.repository) return { body: [Buffer.from(await tipsOf(site, root, asked.repository), "latin1")] };
      const base = await inTurn(async () => tree.base);
      const commits = asked.list ? await tree.recentCommits() : [];
      const trail = asked.trail ? await this.wholeTrail(workspace) : [];
      const about = { source: base.source ?? "", commits, tree: base.tree, push_id: base.push_id, trail };
      return { about, body: asked.list ? store.git.stream(["ls-tree", "-rtz", base.tree]) : [] };
    });
  }

  async push(workspace: WorkspaceRow, request: PushRequest, pack: Bytes, snapshot: Snapshot): Promise<Pushed> {
    return this.visits.during(await this.errands.throughout(workspace), workspace, async ({ tree, inTurn }) => {
      await receivePush(tree.store, pack);
      return inTurn(() => push(tree, workspace.name, request, snapshot));
    });
  }

  async diff(workspace: WorkspaceRow, options: DiffOptions): Promise<Diff> {
    return this.visits.during(await this.errands.looking(workspace), workspace, async (visit) => {
      const { since, work, comparison } = await this.compare(visit, workspace, options);
      return { since, ...(await comparison.stat()), ...(work.moved.length > 0 && { base_moved: work.moved }) };
    });
  }

  patch(workspace: WorkspaceRow, options: DiffOptions, binary: boolean): Promise<Download> {
    return this.download(workspace, async (visit) => ({
      body: (await this.compare(visit, workspace, options)).comparison.patch(binary),
    }));
  }

  /** What the workspace has changed since the push or the fork. Undefined when it has no code. */
  async linesChanged(workspace: WorkspaceRow): Promise<LinesChanged | undefined> {
    try {
      const { files, added, removed } = await this.diff(workspace, { since: "latest" });
      return { files, added, removed };
    } catch (error) {
      if (error instanceof Refusal && ["no_code", "program_missing"].includes(error.code)) return undefined;
      throw error;
    }
  }

  /** What a list shows of the work since the push. Undefined when there is no code. */
  async summary(workspace: WorkspaceRow) {
    const place = await this.errands.looking(workspace, { unnoticed: true });
    return this.visits.during(place, workspace, ({ tree, inTurn }) =>
      inTurn(async () => {
        if (!tree.exists) return undefined;
        const work = await ownWork(tree);
        const { files, added, removed } = await (await Comparison.of(tree, work)).stat();
        return { project: tree.base.project, state: stateOf(work), files, added, removed, tips: await ownTips(tree) };
      }),
    );
  }

  /** The work since the push, for an apply. */
  changes(workspace: WorkspaceRow, { haves, trail }: ChangesRequest): Promise<Download<ChangesPack>> {
    return this.download(workspace, async ({ tree, inTurn, isCopy }) => {
      const [{ about, pack }, earlier] = await together([
        inTurn(() => changesOf(tree, workspace, new Set(haves))),
        trail === false ? [] : this.wholeTrail(workspace),
      ]);
      await this.leaveMark(workspace, about.state, isCopy);
      return { about: { ...about, trail: earlier }, body: pack };
    });
  }

  /** Takes the work of `from` into the workspace, as an apply takes it into the user's tree. */
  async merge(workspace: WorkspaceRow, from: WorkspaceRow, force: boolean, snapshot: Snapshot): Promise<Merged> {
    if (from.id === workspace.id)
      throw refusal("invalid_request", { detail: `${from.name} is both sides of the merge.` });
    const common = await commonSnapshot(this.db, from, workspace);
    const source = await this.download(from, async ({ tree, inTurn, isCopy }) => {
      const trail = await trailOf(this.db, from.id);
      const shared = await trailOf(this.db, workspace.id);
      const point = common === undefined ? undefined : await this.forkPoints.side(from, common);
      const { about, pack } = await inTurn(async () => {
        const since = point?.base.push_id === tree.base.push_id ? await receiveSide(tree, point) : tree.base;
        return changesOf(tree, from, new Set(), { since, shared });
      });
      await this.leaveMark(from, about.state, isCopy);
      return { about: { pack: { ...about, trail }, base: tree.base }, body: pack };
    });
    const merging = async () =>
      this.visits.during(await this.errands.throughout(workspace), workspace, async ({ tree, inTurn }) => {
        const { pack, base } = source.about as NonNullable<typeof source.about>;
        const work = await unpackWork(tree.store, ChangesPack.parse(pack), source.body);
        return inTurn(async () => {
          tree.requireCode();
          if (!force && !common) await requireSameProject(tree, base, `${from.name} and ${workspace.name}`);
          const merged = await mergeInto(
            tree,
            work,
            base.marked ?? [],
            { labels: { ours: workspace.name, theirs: from.name }, force },
            snapshot,
          );
          if (merged.conflicts.every(({ kind }) => kind === "markers"))
            await extendTrail(this.db, workspace, [...work.trail, work.state], "running");
          return { ...merged, ...(pack.base_moved.length > 0 && { base_moved: pack.base_moved }) };
        });
      });
    return merging().finally(source.close);
  }

  commits(workspace: WorkspaceRow, request: CommitsRequest): Promise<Download<CommitsPack>> {
    return this.download(workspace, ({ tree, inTurn }) => inTurn(() => commitsOf(tree, { ...request, workspace })));
  }

  /** With the state at which the files began, which may have been applied from another workspace. */
  private async wholeTrail(workspace: WorkspaceRow): Promise<string[]> {
    const start = await startingSnapshot(this.db, workspace.id);
    const state = start && (await this.forkPoints.state(workspace, start));
    return [...(state ? [state] : []), ...(await trailOf(this.db, workspace.id))];
  }

  private async leaveMark(workspace: WorkspaceRow, state: string, isCopy: boolean): Promise<void> {
    await extendTrail(this.db, workspace, [state], isCopy ? { snapshotId: workspace.head_snapshot_id } : "running");
  }

  private async compare({ tree, inTurn }: Visit, workspace: WorkspaceRow, { since, against, paths }: DiffOptions) {
    tree.requireCode();
    const measure = (as: Diff["since"], side?: OtherSide) =>
      inTurn(async () => {
        const isPushLater = since === "latest" && side?.base.push_id !== tree.base.push_id;
        const work = await ownWork(tree, side && !isPushLater ? await receiveSide(tree, side) : tree.base);
        return {
          since: isPushLater ? ("push" as const) : as,
          work,
          comparison: await Comparison.of(tree, work, paths ?? []),
        };
      });
    if (against) {
      const have = await inTurn(async () => tree.base.tree);
      const side = await this.visits.during(await this.errands.looking(against), against, async (other) => {
        const found = await other.inTurn(() => otherSide(other.tree, have));
        return { base: { ...(await receiveSide(tree, found)), heads: [] } };
      });
      return measure("workspace", side);
    }
    const origin = workspace.origin_snapshot_id;
    if (since === "fork" && !origin && !workspace.parent_id)
      throw refusal("not_a_fork", { detail: `${workspace.name} is no fork.` });
    if (since === "fork" && !origin && (await eventsAfter(this.db, workspace.id, 0))[0]?.data.snapshot_id)
      throw refusal("not_a_fork", { detail: `The snapshot that ${workspace.name} was forked from has been pruned.` });
    if (!since || since === "push" || !origin) return measure(since === "fork" ? since : "push");
    return measure("fork", await this.forkPoints.side(workspace, origin));
  }

  private async download<About>(
    workspace: WorkspaceRow,
    start: (visit: Visit) => Promise<Omit<Download<About>, "close">>,
  ) {
    return this.visits.download(await this.errands.looking(workspace), workspace, start);
  }
}
