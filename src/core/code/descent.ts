import type { Span } from "../../contract/code-schemas.js";
import type { Db, WorkspaceRow } from "../store/schema.js";

/** They travel in a header. */
const maxSpans = 30;

/**
 * The stretches of workspaces' logs through which the present files came to be, latest first. A fork, a rewind or a
 * discard starts one. `start` is the snapshot at which the latest began.
 */
export async function descentOf(db: Db, workspace: WorkspaceRow): Promise<{ spans: Span[]; start?: string }> {
  const spans: Span[] = [];
  let start: string | undefined;
  for (let workspace_id = workspace.id, to = workspace.log_seq; spans.length < maxSpans; ) {
    const latest = (upTo: number) =>
      db
        .selectFrom("events")
        .select(["seq", "data"])
        .where("workspace_id", "=", workspace_id)
        .where("seq", "<=", upTo)
        .orderBy("seq", "desc")
        .limit(1);
    const began = await latest(to)
      .where((row) =>
        row.or([
          row("kind", "in", ["created", "rewound"]),
          row("kind", "=", "stopped").and("data", "like", '%"cause":"discard"%'),
        ]),
      )
      .executeTakeFirst();
    // A deleted workspace has no log.
    if (!began) break;
    spans.push({ workspace_id, from: began.seq, to });
    const head = await latest(began.seq).where("kind", "in", ["created", "rewound", "snapshot"]).executeTakeFirst();
    const snapshot = await db
      .selectFrom("snapshots")
      .selectAll()
      .where("id", "=", JSON.parse(head?.data ?? "{}").snapshot_id ?? "")
      .executeTakeFirst();
    if (!snapshot) break;
    start ??= snapshot.id;
    [workspace_id, to] = [snapshot.workspace_id, snapshot.log_seq - 1];
  }
  return { spans, start };
}
