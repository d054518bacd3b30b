import type { Outcome, Snapshot, Workspace, WorkspaceEvent } from "../../../src/sdk/index.js";

export const eventsInPage = 200;
/** What the server gives at once. */
const eventsInAnswer = 1000;
const mostSnapshots = 100_000;

export interface HistoryPage {
  /** The newest first, and without the ends of jobs. */
  events: WorkspaceEvent[];
  outcomes: Map<unknown, Outcome | null>;
  /** Those of the page that are still kept, and at least one before it if there is any. */
  snapshots: Map<unknown, Snapshot>;
}

/** The page of the event log that ends at position `last`, where the log itself ends at `newest`. */
export async function readPage(workspace: Workspace, last: number, newest: number): Promise<HistoryPage> {
  const after = Math.max(0, last - eventsInPage);
  const [onward, snapshots] = await Promise.all([
    workspace.events(after),
    // Each has an event. The rest is room for those that were taken since `newest` was read.
    workspace.snapshots(Math.min(newest - after + eventsInPage, mostSnapshots)),
  ]);
  const outcomes: HistoryPage["outcomes"] = new Map();
  for (const { kind, data } of onward) if (kind === "job.ended") outcomes.set(data.exec_id, data as Outcome);
  const events = onward.filter(({ seq, kind }) => seq <= last && kind !== "job.ended").reverse();
  for (const { kind, data } of onward.length === eventsInAnswer ? events : []) {
    if (kind !== "job.started" || outcomes.has(data.exec_id)) continue;
    outcomes.set(data.exec_id, (await workspace.job(String(data.exec_id)).status()).outcome);
  }
  return { events, outcomes, snapshots: new Map(snapshots.map((snapshot) => [snapshot.id, snapshot])) };
}

/** Files that the workspace can go back to. */
export interface Point {
  snapshot: Snapshot;
  /** If a command was chosen: how many others started between the snapshot and it. */
  commandsBetween?: number;
}

/**
 * The snapshot that the files stood on when the command at `seq` started, if it is still kept. After a rewind or the
 * loss of a node, that may not be the latest one before the command.
 */
export async function pointBefore(workspace: Workspace, seq: number): Promise<Point | null> {
  let commandsBetween = 0;
  for (let end = seq; end > 1; end -= eventsInAnswer) {
    const events = await workspace.events(Math.max(0, end - 1 - eventsInAnswer));
    for (const { kind, data } of events.filter((event) => event.seq < end).reverse()) {
      if (kind === "job.started") commandsBetween++;
      if (!["snapshot", "rewound", "recovered", "created"].includes(kind)) continue;
      const snapshot = (await workspace.snapshots(mostSnapshots)).find(({ id }) => id === data.snapshot_id);
      return snapshot ? { snapshot, commandsBetween } : null;
    }
  }
  return null;
}
