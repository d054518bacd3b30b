import type { Errands } from "../jobs/errands.js";
import type { WorkspaceRow } from "../store/schema.js";
import { ask, type Bytes } from "./answer.js";
import { oldSide } from "./scripts/reading.js";

interface ForkPoint {
  tree: string;
  /** The last push before the fork. */
  pushId: string;
  /** What differs from that push. Absent when it is too large to keep. */
  pack: Buffer | undefined;
}

const keptPoints = 8;
const keptBytes = 8 * 1024 * 1024;
const question = { script: oldSide, env: { HAVE: "" } };

/** The files at snapshots that were forked, worked out at the first diff and shared by all the forks. */
export class ForkPoints {
  private readonly known = new Map<string, Promise<ForkPoint>>();

  constructor(private readonly errands: Errands) {}

  async at(workspace: WorkspaceRow, snapshotId: string): Promise<Omit<ForkPoint, "pack"> & { pack: Bytes }> {
    const point = this.known.get(snapshotId) ?? this.workOut(workspace, snapshotId);
    this.known.delete(snapshotId);
    this.known.set(snapshotId, point);
    for (const oldest of [...this.known.keys()].slice(0, -keptPoints)) this.known.delete(oldest);
    try {
      const { pack, ...rest } = await point;
      return { ...rest, pack: pack ? [pack] : this.stream(workspace, snapshotId) };
    } catch (error) {
      this.known.delete(snapshotId);
      throw error;
    }
  }

  private async workOut(workspace: WorkspaceRow, snapshotId: string): Promise<ForkPoint> {
    const place = await this.errands.at(workspace, snapshotId);
    try {
      const answer = await ask(place, question);
      return { tree: answer.id("tree"), pushId: answer.word("push_id"), pack: await answer.read(keptBytes) };
    } finally {
      await place.close();
    }
  }

  private async *stream(workspace: WorkspaceRow, snapshotId: string): AsyncGenerator<Buffer> {
    const place = await this.errands.at(workspace, snapshotId);
    try {
      yield* (await ask(place, question)).body;
    } finally {
      await place.close();
    }
  }
}
