import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import type { StaleService } from "../../contract/secrets.js";
import type { Service, ServiceRequest } from "../../contract/services.js";
import { jobsOf, summaryOf } from "../jobs/rows.js";
import { Locks } from "../locks.js";
import type { Admission } from "../plans/admission.js";
import type { Db, ServiceRow, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "../workspaces/events.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { heldLease, requireLive, requirePresent, workspaceRow } from "../workspaces/rows.js";
import { type ServiceRunner, servicesOf } from "./runner.js";
import { secretsChangedSince, staleServices } from "./stale.js";

export function serviceRow(workspace_id: string, { name, port, argv, env, cwd, user }: ServiceRequest): ServiceRow {
  const command = JSON.stringify({ argv, env: env ?? undefined, cwd: cwd ?? undefined, user: user ?? undefined });
  return { workspace_id, name, command, port: port ?? null };
}

/** Commands that a workspace, and each later fork of it, runs for as long as it runs itself. */
export class Services {
  private readonly changes = new Locks();
  private readonly db: Db;

  constructor(
    private readonly store: Store,
    private readonly lifecycle: Lifecycle,
    private readonly runner: ServiceRunner,
    private readonly admission: Admission,
  ) {
    this.db = store.db;
  }

  /** Adds the service, or replaces the one of that name, and starts it. */
  set(workspace: WorkspaceRow, request: ServiceRequest): Promise<Service> {
    const workspace_id = requireLive(workspace).id;
    const row = serviceRow(workspace_id, request);
    const { name, port } = request;
    return this.changes.run(workspace_id, async () => {
      await this.db.transaction().execute(async (db) => {
        requirePresent(await workspaceRow(db, workspace_id));
        const others = await servicesOf(db, workspace_id).where("name", "!=", name).execute();
        if (others.length >= limits.services)
          throw refusal("entitlement_limit", { max_services: limits.services, remedy: "Remove a service first." });
        const rival = port ? others.find((other) => other.port === port) : undefined;
        if (rival) throw refusal("port_taken", { detail: `The service ${rival.name} has port ${port}.` });
        await this.admission.requireStart(db, workspace);
        await db
          .insertInto("services")
          .values(row)
          .onConflict((conflict) => conflict.columns(["workspace_id", "name"]).doUpdateSet(row))
          .execute();
        await record(db, workspace_id, "service.set", { name, port });
      });
      await this.store.durable();
      return this.startAnew(row);
    });
  }

  restart(workspace: WorkspaceRow, name: string): Promise<Service> {
    return this.changes.run(workspace.id, async () => this.startAnew(await this.row(requireLive(workspace), name)));
  }

  remove(workspace: WorkspaceRow, name: string): Promise<Service> {
    const workspace_id = workspace.id;
    return this.changes.run(workspace_id, async () => {
      const row = await this.row(workspace, name);
      await this.db.transaction().execute(async (db) => {
        await db
          .deleteFrom("services")
          .where((row) => row.and({ workspace_id, name }))
          .execute();
        await record(db, workspace_id, "service.removed", { name });
      });
      await this.runner.stop(row);
      await this.store.durable();
      return { ...(await this.describe(row)), state: "stopped" };
    });
  }

  async list(workspace: WorkspaceRow): Promise<Service[]> {
    return Promise.all((await servicesOf(this.db, workspace.id).execute()).map((row) => this.describe(row)));
  }

  async find(workspace: WorkspaceRow, name: string): Promise<Service> {
    return this.describe(await this.row(workspace, name));
  }

  /** Those of the account that a change of this secret has not reached. */
  stale(accountId: string, secret: string): Promise<StaleService[]> {
    return staleServices(this.db, accountId, secret);
  }

  private async startAnew(row: ServiceRow): Promise<Service> {
    await this.runner.stop(row);
    await this.lifecycle.use(row.workspace_id, () => {});
    await this.runner.startMissing(row.workspace_id);
    return this.describe(row);
  }

  private async row(workspace: WorkspaceRow, name: string): Promise<ServiceRow> {
    const row = await servicesOf(this.db, workspace.id).where("name", "=", name).executeTakeFirst();
    if (row) return row;
    throw refusal("service_not_found", {
      detail: `${workspace.name} has no service ${JSON.stringify(textStart(name, 80))}.`,
    });
  }

  private async describe(row: ServiceRow): Promise<Service> {
    const { workspace_id, name, port, command } = row;
    const runs = (await jobsOf(this.db, workspace_id).where("service", "=", name).limit(2).execute()).map(summaryOf);
    const running = runs[0]?.outcome ? undefined : runs[0];
    const waiting = (await heldLease(this.db, workspace_id)) ? "restarting" : "stopped";
    return {
      name,
      argv: JSON.parse(command).argv,
      port,
      state: running ? "running" : waiting,
      failures: this.runner.failures(row),
      stale_secrets: running ? await secretsChangedSince(this.db, { ...running, workspace_id }) : [],
      exec_id: runs[0]?.exec_id ?? null,
      last_outcome: runs.find(({ outcome }) => outcome)?.outcome ?? null,
    };
  }
}
