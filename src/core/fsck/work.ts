import { pinned } from "../../contract/image-terms.js";
import { count } from "../../contract/wording.js";
import type { Disks, Machine } from "../../sandbox/machine.js";
import { keptLayers } from "../images/kept.js";
import type { Db } from "../store/schema.js";
import { record } from "../workspaces/events.js";
import { type Layers, layersOf } from "../workspaces/layers.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { headless, heldLeases } from "../workspaces/rows.js";
import type { Fault } from "./fault.js";

/** One fault for each layer, with what it costs each workspace. */
export function missingLayers(db: Db, disks: Disks): Promise<Fault[]> {
  // In a transaction, so that no layer can lose its last row, and be collected, between the read and the look.
  return db.transaction().execute(async (db) => {
    const rows = await db.selectFrom("snapshots").select(["id", "workspace_id", "layers"]).orderBy("id").execute();
    const snapshots = rows.map((row) => ({ ...row, layers: layersOf(row) }));
    const missing = disks.missing([...new Set(snapshots.flatMap(({ layers }) => layers))]);
    if (missing.length === 0) return [];
    const living = await db.selectFrom("workspaces").selectAll().where("deleted_at_ms", "is", null).execute();
    const histories = living.map((workspace) => ({
      ...workspace,
      history: snapshots.filter(
        (each) => each.workspace_id === workspace.id || each.id === workspace.origin_snapshot_id,
      ),
    }));

    return missing.map((layer): Fault => {
      const touched = histories.filter(({ history }) => history.some(({ layers }) => layers.includes(layer)));
      const fault = {
        kind: "missing_layer" as const,
        detail: `The layer ${layer} is missing from disk/layers, or a half of it is.`,
        workspaceIds: touched.map(({ id }) => id),
      };
      if (disks.canPutBack(layer))
        return {
          ...fault,
          remedy: "It is elsewhere in disk/. A repair puts it back.",
          repair: () => disks.putBack(layer),
        };
      const advice = touched.map(({ name, history, head_snapshot_id }) => {
        const whole = history.filter(({ layers }) => !layers.some((each) => missing.includes(each)));
        const lost = `${name} has lost ${count(history.length - whole.length, "snapshot")}`;
        const prune = `\`coppice prune ${name} --yes\``;
        if (whole.some(({ id }) => id === head_snapshot_id))
          return `${lost}, but not its present files. ${prune} drops its history.`;
        const newest = whole.at(-1);
        return newest
          ? `${lost}, and cannot start. \`coppice rewind ${name} ${newest.id}\` gives it its newest whole one.`
          : `${lost}, which is all of them, and cannot start. It can only be deleted.`;
      });
      return { ...fault, remedy: ["Copy it back from a backup, with `cp -a`. Failing that:", ...advice].join("\n") };
    });
  });
}

/** The layers of images and templates that no snapshot names. */
export function missingKept(db: Db, disks: Disks): Promise<Fault[]> {
  return db.transaction().execute(async (db) => {
    const ofSnapshots = new Set((await db.selectFrom("snapshots").select("layers").execute()).flatMap(layersOf));
    const faults: Fault[] = [];
    for (const layer of disks.missing([...new Set(await keptLayers(db))].filter((each) => !ofSnapshots.has(each)))) {
      const workspaces = await db.selectFrom("workspaces").selectAll().where("image_layer", "=", layer).execute();
      const images = await db.selectFrom("images").selectAll().where("layer", "=", layer).execute();
      const templates = (await db.selectFrom("templates").selectAll().execute()).filter(
        (row) => row.image_layer === layer || layersOf(row).includes(layer),
      );
      const references = new Set([
        ...images.map(({ name, digest }) => pinned(name, digest)),
        ...[...workspaces, ...templates]
          .filter(({ image_layer }) => image_layer === layer)
          .map(({ image, image_fingerprint }) => pinned(image, image_fingerprint)),
      ]);
      const owners = [...references, ...templates.map(({ name }) => `the template ${name}`)].slice(0, 20);
      faults.push({
        kind: "missing_layer",
        detail: `The layer ${layer} is missing from disk/layers, or a half of it is. It belongs to ${owners.join(", ")}.`,
        workspaceIds: workspaces.map(({ id }) => id),
        ...(disks.canPutBack(layer)
          ? { remedy: "It is elsewhere in disk/. A repair puts it back.", repair: () => disks.putBack(layer) }
          : {
              remedy:
                references.size > 0 ? "Pull or import the image again." : "Save the template again, or remove it.",
            }),
      });
    }
    return faults;
  });
}

/** Comes last: until the rows are mended, a collection sets the lost snapshot's layers aside. */
export async function missingSnapshots(db: Db, layers: Layers, lifecycle: Lifecycle): Promise<Fault[]> {
  return (await headless(db).execute()).map(({ id, name, head_snapshot_id, origin_snapshot_id }) => ({
    kind: "missing_snapshot",
    detail: `The snapshot ${head_snapshot_id}, which holds the present files of ${name}, has no row.`,
    workspaceIds: [id],
    remedy: "A repair sets its layers aside, and gives the workspace its newest other snapshot, if it has one.",
    async repair() {
      await layers.collect();
      // A running workspace's lease still knows its layers, so a pause gives it a head with all of its files.
      await lifecycle.pause(id);
      await lifecycle.locked(id, () =>
        db.transaction().execute(async (db) => {
          if (!(await headless(db).where("id", "=", id).executeTakeFirst())) return;
          const newest = await db
            .selectFrom("snapshots")
            .select("id")
            .where((row) => row("workspace_id", "=", id).or("id", "=", origin_snapshot_id ?? ""))
            .orderBy("id", "desc")
            .executeTakeFirst();
          const snapshot_id = newest?.id ?? null;
          await db.updateTable("workspaces").set({ head_snapshot_id: snapshot_id }).where("id", "=", id).execute();
          await record(db, id, "repaired", { snapshot_id, lost_snapshot_id: head_snapshot_id });
        }),
      );
    },
  }));
}

export async function missingDrafts(db: Db, { guests, disks }: Machine): Promise<Fault[]> {
  const running = (await heldLeases(db).execute()).filter(({ guest }) => guests.isRunning(guest));
  const { drafts } = await disks.list();
  // A guest that ran before and after the listing had a draft throughout.
  return running
    .filter(({ guest }) => !drafts.includes(guest) && guests.isRunning(guest))
    .map(({ guest, workspace_id }) => ({
      kind: "missing_draft",
      detail: `disk/drafts/${guest} is gone. It held what a running workspace has written since it started.`,
      workspaceIds: [workspace_id],
      remedy: "If it was moved, move it back. Or copy out what can still be read, and pause the workspace.",
    }));
}

export async function strayDrafts(layers: Layers, { guests, disks }: Machine): Promise<Fault[]> {
  return (await layers.strayDrafts()).map((guest) => ({
    kind: "stray_draft",
    detail: `disk/drafts/${guest} belongs to no running workspace.`,
    remedy: "A repair ends any processes on it, and sets it aside.",
    async repair() {
      await guests.stop(guest);
      await disks.setAside(guest);
    },
  }));
}
