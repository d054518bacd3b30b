import type { NetworkPolicy, NetworkStatus } from "../../contract/network.js";
import { deniedBy } from "../../contract/network-terms.js";
import type { Allowlist } from "../../sandbox/policy.js";
import type { Db, WorkspaceRow } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { record } from "../workspaces/events.js";
import { requirePresent, workspaceRow } from "../workspaces/rows.js";

const open: NetworkPolicy = { mode: "open", hosts: [], registries: false };
const ceilingSetting = "network_ceiling";

const publicRegistries = `
  registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io pypi.org files.pythonhosted.org
  crates.io index.crates.io static.crates.io proxy.golang.org sum.golang.org rubygems.org index.rubygems.org
  repo.maven.apache.org repo1.maven.org plugins.gradle.org api.nuget.org repo.packagist.org conda.anaconda.org
  deb.debian.org security.debian.org archive.ubuntu.com security.ubuntu.com ports.ubuntu.com dl-cdn.alpinelinux.org`
  .trim()
  .split(/\s+/)
  .flatMap((host) => [`${host}:443`, `${host}:80`]);

export async function networkOf(db: Db, workspaceId: string): Promise<NetworkStatus> {
  const { network } = await workspaceRow(db, workspaceId);
  return { policy: network ? JSON.parse(network) : open, ceiling: await ceilingOf(db) };
}

export async function ceilingOf(db: Db): Promise<NetworkPolicy> {
  const row = await db
    .selectFrom("server_settings")
    .select("value")
    .where("name", "=", ceilingSetting)
    .executeTakeFirst();
  return row ? JSON.parse(row.value) : open;
}

/** The ceiling comes first, since the workspace's owner cannot lift its denial. */
export function allowlistsOf(
  { policy, ceiling }: NetworkStatus,
  workspaceId: string,
  ownRegistries: string[],
): Allowlist[] {
  const remedy = `${deniedBy.policy}. Its owner can allow it, with: coppice network allow ${workspaceId} {host}`;
  return [...ceilingList(ceiling, ownRegistries), ...listOf(policy, remedy, ownRegistries)];
}

export function ceilingList(ceiling: NetworkPolicy, ownRegistries: string[]): Allowlist[] {
  const remedy = `${deniedBy.ceiling}. Only an administrator can allow it, with: coppice network ceiling`;
  return listOf(ceiling, remedy, ownRegistries);
}

function listOf({ mode, hosts, registries }: NetworkPolicy, remedy: string, ownRegistries: string[]): Allowlist[] {
  if (mode === "open") return [];
  return [{ hosts: registries ? [...hosts, ...publicRegistries, ...ownRegistries] : hosts, remedy }];
}

export async function writePolicy(db: Db, workspaceId: string, policy: NetworkPolicy): Promise<void> {
  requirePresent(await workspaceRow(db, workspaceId));
  await db
    .updateTable("workspaces")
    .set({ network: JSON.stringify(policy) })
    .where("id", "=", workspaceId)
    .execute();
  await record(db, workspaceId, "network.set", policy);
}

/** Where workspaces may connect. A change holds from their next request. */
export class Policies {
  constructor(
    private readonly store: Store,
    private readonly refresh: (accountId?: string) => Promise<void>,
  ) {}

  of(workspace: WorkspaceRow): Promise<NetworkStatus> {
    return networkOf(this.store.db, workspace.id);
  }

  /** `change` gets the present policy, and gives the new one. */
  async set(workspace: WorkspaceRow, change: (present: NetworkPolicy) => NetworkPolicy): Promise<NetworkStatus> {
    await this.store.db
      .transaction()
      .execute(async (db) => writePolicy(db, workspace.id, change((await networkOf(db, workspace.id)).policy)));
    await Promise.all([this.refresh(workspace.account_id), this.store.durable()]);
    return this.of(workspace);
  }

  ceiling(): Promise<NetworkPolicy> {
    return ceilingOf(this.store.db);
  }

  async setCeiling(policy: NetworkPolicy): Promise<NetworkPolicy> {
    const row = { name: ceilingSetting, value: JSON.stringify(policy) };
    await this.store.db
      .insertInto("server_settings")
      .values(row)
      .onConflict((conflict) => conflict.column("name").doUpdateSet(row))
      .execute();
    await Promise.all([this.refresh(), this.store.durable()]);
    return policy;
  }
}
