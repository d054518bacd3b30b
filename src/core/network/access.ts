import type { JobSpec, Machine } from "../../sandbox/machine.js";
import type { GuestPolicy, Traffic } from "../../sandbox/policy.js";
import { errandPrefix, newId } from "../ids.js";
import { Locks } from "../locks.js";
import { filesOf, filesScript, type Held, masksOf, traces, variablesOf } from "../secrets/delivery.js";
import { grantedTo } from "../secrets/secrets.js";
import { termsOf, usableValue } from "../secrets/terms.js";
import type { Vault } from "../secrets/vault.js";
import type { Db, LeaseRow } from "../store/schema.js";
import type { BootSteps } from "../workspaces/leases.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { heldLeases } from "../workspaces/rows.js";
import { allowlistsOf, networkOf } from "./policies.js";
import type { TrafficLog } from "./traffic.js";

const filesTimeoutMs = 10_000;

/** Gives each guest what its workspace's rows say: a policy in the proxy, and secrets' variables and files. */
export class Access implements BootSteps {
  private readonly sending = new Locks();
  private readonly workspaceOf = new Map<string, string>();
  private readonly latestGuest = new Map<string, string>();
  private readonly borrowers = new Map<string, (traffic: Traffic) => void>();
  private readonly tokens = new Map<[string, string], string>();

  constructor(
    private readonly db: Db,
    private readonly machine: Machine,
    private readonly vault: Vault,
    private readonly traffic: TrafficLog,
  ) {}

  /** Sends the policies of the guests that an earlier server left, and then opens the proxy. */
  async adopt(): Promise<void> {
    for (const lease of await heldLeases(this.db).execute()) await this.beforeBoot(lease);
    this.machine.egress.open((traffic) => {
      const workspaceId = this.workspaceOf.get(traffic.guest);
      if (workspaceId) this.traffic.add(workspaceId, traffic);
      else this.borrowers.get(traffic.guest)?.(traffic);
    });
  }

  forget(workspaceId: string): void {
    this.workspaceOf.delete(this.latestGuest.get(workspaceId) ?? "");
    this.latestGuest.delete(workspaceId);
  }

  /** For a guest that is no workspace's. It is heard of until the function that this returns is called. */
  lend(guest: string, policy: GuestPolicy, hear: (traffic: Traffic) => void): () => void {
    void this.machine.egress.setPolicy(guest, policy);
    this.borrowers.set(guest, hear);
    return () => void this.borrowers.delete(guest);
  }

  async beforeBoot(lease: LeaseRow): Promise<void> {
    const { guest, workspace_id } = lease;
    this.forget(workspace_id);
    this.workspaceOf.set(guest, workspace_id);
    this.latestGuest.set(workspace_id, guest);
    await this.sendPolicy(lease);
  }

  /** The caller holds the workspace's lock. A guest that has broken its own shell goes without the files. */
  async afterBoot({ guest, workspace_id }: LeaseRow): Promise<void> {
    const { guests, processes } = this.machine;
    const held = await this.held(workspace_id);
    const files = filesOf(held);
    if (!files && !(await Promise.all(traces.map((dir) => guests.hasDirectory(guest, dir)))).includes(true)) return;
    // A job that runs already can read the new files.
    await processes.mask(guest, masksOf(held));
    const id = newId(errandPrefix);
    processes
      .startWithInput({
        id,
        guest,
        argv: ["sh", "-c", filesScript],
        env: {},
        onBehalf: true,
        timeoutMs: filesTimeoutMs,
      })
      .end(files);
    await processes.wait(id);
    await processes.forget(id);
  }

  /** Brings running guests in step with the rows: those of one account, or all. */
  async refresh(lifecycle: Lifecycle, accountId?: string): Promise<void> {
    const all = heldLeases(this.db);
    const leases = await (accountId ? all.where("account_id", "=", accountId) : all).execute();
    // First, and without the workspaces' locks, so that no long fork can delay a revocation.
    await Promise.all(leases.map((lease) => this.sendPolicy(lease)));
    await lifecycle.eachRunning(leases, (lease) => this.afterBoot(lease));
  }

  /** A server may have died between a boot, or a revocation, and the guest's files. */
  async redeliver(lifecycle: Lifecycle): Promise<void> {
    const leases = await heldLeases(this.db).execute();
    await Promise.all(
      leases.map(({ workspace_id }) => lifecycle.locked(workspace_id, async (lease) => lease && this.afterBoot(lease))),
    );
  }

  async forJob(workspaceId: string): Promise<Pick<JobSpec, "env" | "masks">> {
    const held = await this.held(workspaceId);
    const tokens = [...this.tokens].flatMap(([mask, id]) => (id === workspaceId ? [mask] : []));
    return { env: variablesOf(held), masks: [...masksOf(held), ...tokens] };
  }

  /** Keeps a token out of the logs of the workspace's jobs that start before the function that it returns is called. */
  maskInJobs(workspaceId: string, mask: [find: string, put: string]): () => void {
    this.tokens.set(mask, workspaceId);
    return () => void this.tokens.delete(mask);
  }

  /** One at a time for each workspace, so that an older reading cannot land after a newer one. */
  private sendPolicy({ guest, workspace_id }: LeaseRow): Promise<void> {
    const { egress } = this.machine;
    return this.sending.run(workspace_id, async () => {
      const allowlists = allowlistsOf(await networkOf(this.db, workspace_id), workspace_id, egress.registries);
      await egress.setPolicy(guest, {
        allowlists,
        secrets: (await this.held(workspace_id)).filter(({ kind }) => kind === "brokered"),
      });
    });
  }

  private async held(workspaceId: string): Promise<Held[]> {
    return (await grantedTo(this.db, workspaceId)).map((row) => {
      const [terms, read] = [termsOf(row), this.vault.reader(row)];
      return {
        ...terms,
        name: row.name,
        placeholder: row.placeholder,
        value: () => usableValue(row.name, read(), terms),
      };
    });
  }
}
