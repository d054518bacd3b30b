import type { Bytes } from "../../sync/bytes.js";
import { newId } from "../ids.js";
import type { Place, Throwaway } from "../jobs/errands.js";
import { Locks } from "../locks.js";
import { explained, guestSite } from "./guest-site.js";
import { GuestTree, scratchesDir } from "./guest-tree.js";

/** Bytes from a guest. Close it, whether or not they were read. */
export interface Download<About = unknown> {
  about?: About;
  body: Bytes;
  close(): Promise<void>;
}

/** One call's use of a workspace's code. */
export interface Visit {
  tree: GuestTree;
  /** It is on a snapshot, and nothing that is written there lasts. */
  isCopy: boolean;
  /** Runs `work` while no other call reads or writes that code. What is in the scratch needs no turn. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

type Named = { id: string };

export class Visits {
  private readonly turns = new Locks();
  private readonly scratches = new Set<string>();

  /** Takes the place over. */
  private async open(place: Place | Throwaway, workspace: Named): Promise<Visit> {
    const isCopy = "guest" in place;
    const key = isCopy ? place.guest : workspace.id;
    const scratch = newId("run");
    const name = `${key}/${scratch}`;
    const site = guestSite(place);
    this.scratches.add(name);
    let closing: Promise<void> | undefined;
    const close = async () => {
      await site.call("remove", { paths: [`${scratchesDir}/${scratch}`] }).catch(() => {});
      await place.close();
      this.scratches.delete(name);
    };
    try {
      // A fork has the scratches of calls that ran in its parent, and a call that was cut leaves its own.
      const left = (await site.call("list", { path: scratchesDir })).filter(
        (each) => !this.scratches.has(`${key}/${each}`),
      );
      if (left.length > 0) await site.call("remove", { paths: left.map((each) => `${scratchesDir}/${each}`) });
      const tree = await GuestTree.open(site, scratch);
      return {
        tree,
        isCopy,
        inTurn: (work) => this.turns.run(key, () => tree.settle().then(work)),
        close: () => (closing ??= close()),
      };
    } catch (error) {
      await close();
      throw explained(error);
    }
  }

  async during<Result>(place: Place, workspace: Named, work: (visit: Visit) => Promise<Result>): Promise<Result> {
    const visit = await this.open(place, workspace);
    try {
      return await work(visit);
    } catch (error) {
      throw explained(error);
    } finally {
      await visit.close();
    }
  }

  /** The visit lasts until the download is closed. */
  async download<About>(
    place: Place,
    workspace: Named,
    start: (visit: Visit) => Promise<Omit<Download<About>, "close">>,
  ): Promise<Download<About>> {
    const visit = await this.open(place, workspace);
    try {
      return { ...(await start(visit)), close: visit.close };
    } catch (error) {
      await visit.close();
      throw explained(error);
    }
  }
}
