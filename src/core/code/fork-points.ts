import { sql } from "kysely";
import type { Errands } from "../jobs/errands.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Base } from "./base.js";
import type { GuestTree } from "./guest-tree.js";
import { type OtherSide, otherSide } from "./other-side.js";
import { ownWork, stateOf } from "./own-work.js";
import type { Visits } from "./visits.js";

const keptBytes = 8 * 1024 * 1024;

/** Remembers the latest answers that came without an error. */
function memo<Value>(size: number) {
  const known = new Map<string, Promise<Value>>();
  return (key: string, workOut: () => Promise<Value>) => {
    const value = known.get(key) ?? workOut();
    known.delete(key);
    known.set(key, value);
    for (const oldest of [...known.keys()].slice(0, -size)) known.delete(oldest);
    value.catch(() => known.delete(key));
    return value;
  };
}

/** The code in snapshots that were forked, worked out at the first need and shared by all the forks. */
export class ForkPoints {
  private readonly sides = memo<{ base: Base; pack: Buffer[] | undefined }>(8);
  private readonly states = memo<string | undefined>(1000);

  constructor(
    private readonly errands: Errands,
    private readonly visits: Visits,
  ) {}

  async side(workspace: WorkspaceRow, snapshotId: string): Promise<OtherSide> {
    const { base, pack } = await this.sides(snapshotId, () =>
      this.read(workspace, snapshotId, async (tree) => {
        const { base, pack } = await otherSide(tree);
        const chunks: Buffer[] = [];
        let size = 0;
        for await (const chunk of pack) {
          size += chunk.length;
          if (size > keptBytes) return { base, pack: undefined };
          chunks.push(Buffer.from(chunk));
        }
        return { base, pack: chunks };
      }),
    );
    return { base, pack: pack ?? this.stream(workspace, snapshotId) };
  }

  /** Undefined if it has no code. */
  state(workspace: WorkspaceRow, snapshotId: string): Promise<string | undefined> {
    return this.states(snapshotId, () =>
      this.read(workspace, snapshotId, async (tree) => (tree.exists ? stateOf(await ownWork(tree)) : undefined)),
    );
  }

  private async read<Result>(workspace: WorkspaceRow, snapshotId: string, work: (tree: GuestTree) => Promise<Result>) {
    const place = await this.errands.at(workspace, snapshotId);
    return this.visits.during(place, workspace, ({ tree, inTurn }) => inTurn(() => work(tree)));
  }

  private async *stream(workspace: WorkspaceRow, snapshotId: string): AsyncGenerator<Uint8Array> {
    const place = await this.errands.at(workspace, snapshotId);
    const { body, close } = await this.visits.download(place, workspace, async ({ tree, inTurn }) => ({
      body: (await inTurn(() => otherSide(tree))).pack,
    }));
    try {
      yield* body;
    } finally {
      await close();
    }
  }
}

/** The snapshot at which the workspace's files began: the one that it was forked from, or last rewound to. */
export async function startingSnapshot(db: Db, workspaceId: string): Promise<string | undefined> {
  const began = await db
    .selectFrom("events")
    .select("data")
    .where("workspace_id", "=", workspaceId)
    .where("kind", "in", ["created", "rewound"])
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  const id = JSON.parse(began?.data ?? "{}").snapshot_id ?? "";
  return (await db.selectFrom("snapshots").select("id").where("id", "=", id).executeTakeFirst())?.id;
}

/** The latest snapshot from which both descend. */
export async function commonSnapshot(db: Db, one: WorkspaceRow, other: WorkspaceRow): Promise<string | undefined> {
  const lineOf = async ({ head_snapshot_id, origin_snapshot_id }: WorkspaceRow) => {
    const { rows } = await sql<{ id: string }>`with recursive line(id, parent_id, depth) as (
      select id, parent_id, 0 from snapshots where id = ${head_snapshot_id ?? ""}
      union all select snapshots.id, snapshots.parent_id, depth + 1 from snapshots join line on snapshots.id = line.parent_id
    ) select id from line order by depth`.execute(db);
    return [...rows.map(({ id }) => id), ...(origin_snapshot_id ? [origin_snapshot_id] : [])];
  };
  const others = new Set(await lineOf(other));
  return (await lineOf(one)).find((id) => others.has(id));
}
