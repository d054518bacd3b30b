import type { Finding, FsckReport } from "../../contract/fsck.js";
import { count } from "../../contract/wording.js";
import type { Machine } from "../../sandbox/machine.js";
import { asRefusal } from "../failures.js";
import type { JobLogs } from "../jobs/logs.js";
import { Locks } from "../locks.js";
import type { Db } from "../store/schema.js";
import type { Store } from "../store/store.js";
import type { Layers } from "../workspaces/layers.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import type { Fault } from "./fault.js";
import type { OlderDatabase } from "./older-database.js";
import { missingDrafts, missingKept, missingLayers, missingSnapshots, strayDrafts } from "./work.js";

interface Parts {
  db: Db;
  store: Store;
  machine: Machine;
  layers: Layers;
  lifecycle: Lifecycle;
  logs: JobLogs;
  olderDatabase: OlderDatabase;
}

/** Checks the rows against the machine, beside whatever else the server does. */
export class Fsck {
  private readonly turns = new Locks();

  constructor(private readonly parts: Parts) {}

  /** `elsewhere` is what the caller has found in the parts of the home that it keeps itself. */
  run(repair: boolean, elsewhere: Fault[]): Promise<FsckReport> {
    const { db, machine, layers, lifecycle } = this.parts;
    const report = (findings: Finding[]) => ({
      ok: findings.every(({ state }) => state === "repaired"),
      findings,
      set_aside: machine.disks.listSetAside(),
    });
    return this.turns.run("", async () => {
      const findings: Finding[] = [];
      const take = async (faults: Fault[]) => {
        for (const fault of faults) findings.push(await this.settle(fault, repair));
      };
      await take(elsewhere);
      const corruption = await this.corruption();
      await take(corruption);
      // Rows that cannot be trusted are no ground for moving any file.
      if (corruption.length > 0) return report(findings);
      await take(await this.parts.olderDatabase.faults());
      await take(await missingLayers(db, machine.disks));
      await take(await missingKept(db, machine.disks));
      await take(await missingDrafts(db, machine));
      await take(await strayDrafts(layers, machine));
      await take(await missingSnapshots(db, layers, lifecycle));
      await take(await this.strayLogs());
      if (repair) await layers.collect();
      return report(findings);
    });
  }

  private async settle({ workspaceIds = [], repair, ...fault }: Fault, wanted: boolean): Promise<Finding> {
    const workspaces = [];
    for (const id of workspaceIds) {
      const living = this.parts.db
        .selectFrom("workspaces")
        .innerJoin("accounts", "accounts.id", "account_id")
        .select(["workspaces.id", "workspaces.name", "accounts.name as user"])
        .where("deleted_at_ms", "is", null);
      workspaces.push(...(await living.where("workspaces.id", "=", id).execute()));
    }
    if (!repair || !wanted) return { ...fault, workspaces, state: repair ? "repairable" : "unrepairable" };
    try {
      await repair();
      return { ...fault, workspaces, state: "repaired" };
    } catch (error) {
      const remedy = `The repair failed. ${asRefusal(error, "workspace_unavailable").message}`;
      return { ...fault, workspaces, state: "unrepairable", remedy };
    }
  }

  private async corruption(): Promise<Fault[]> {
    const found = await this.parts.store.complaints().catch((error: Error) => [error.message]);
    if (found.length === 0) return [];
    return [
      {
        kind: "database",
        detail: `coppice.db is damaged, which may touch any workspace, so layers were not checked: ${found.join("; ")}.`,
        remedy:
          "Export the workspaces that still answer. Then restore the home from a backup, or import into a new one.",
      },
    ];
  }

  private async strayLogs(): Promise<Fault[]> {
    const { logs } = this.parts;
    const { length } = await logs.strays();
    if (length === 0) return [];
    const detail = `Found ${count(length, "log")} whose job is gone.`;
    return [
      {
        kind: "stray_log",
        detail,
        remedy: "A repair deletes them, or sets aside those that are newer than the database.",
        repair: () => logs.sweep(),
      },
    ];
  }
}
