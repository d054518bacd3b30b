import type { TerminalSize } from "../contract/gateway.js";
import type { Machine } from "../sandbox/machine.js";
import { Credentials } from "./accounts/credentials.js";
import { balanceOf } from "./accounts/meter.js";
import { Pairing, type PairingTimes } from "./accounts/pairing.js";
import { Signer } from "./accounts/signer.js";
import { Bus } from "./bus.js";
import { ExternalServers } from "./external/external-servers.js";
import { Jobs } from "./jobs/jobs.js";
import { openTerminal } from "./jobs/terminals.js";
import { Links } from "./links/links.js";
import type { Log } from "./log.js";
import { type SessionLimits, Sessions } from "./sessions/sessions.js";
import type { WorkspaceRow } from "./store/schema.js";
import type { Store } from "./store/store.js";
import { Leases } from "./workspaces/leases.js";
import { Lifecycle } from "./workspaces/lifecycle.js";
import { Snapshots } from "./workspaces/snapshots.js";
import { Views } from "./workspaces/views.js";
import { Workspaces } from "./workspaces/workspaces.js";

/** How often the meter notes that guests run. A machine that goes down is not charged for up to this long. */
const reviewMs = 10_000;

export interface CoreOptions {
  store: Store;
  machine: Machine;
  log: Log;
  signingKey: Buffer;
  encryptionKey: Buffer;
  /** The server's own variables. */
  env: NodeJS.ProcessEnv;
  settings: { longestChain: number; sessions: SessionLimits; pairing: PairingTimes };
}

export type Core = Awaited<ReturnType<typeof openCore>>;

/** Puts the rules together, and brings the rows and the machine back in step after whatever ended the last server. */
export async function openCore({ store, machine, log, signingKey, encryptionKey, env, settings }: CoreOptions) {
  const { db } = store;
  const bus = new Bus();
  const signer = new Signer(signingKey);
  const credentials = new Credentials(db, signer, bus);
  const snapshots = new Snapshots(store, machine.disks, log, settings.longestChain);
  const leases = new Leases(store, machine, snapshots);
  const lifecycle = new Lifecycle(store, machine.guests, leases, log);
  const workspaces = new Workspaces(store, machine.guests, lifecycle);
  const jobs = new Jobs(db, machine.processes, lifecycle, log);
  const sessions = new Sessions(db, credentials, workspaces, bus, settings.sessions);
  const external = new ExternalServers({ store, log, encryptionKey, env });

  await jobs.adopt();
  await lifecycle.review();
  await snapshots.sweep();
  await external.start();
  const review = () => Promise.all([lifecycle.review(), sessions.review()]);
  const timer = setInterval(() => review().catch((err) => log.error({ err }, "review failed")), reviewMs);

  return {
    bus,
    lifecycle,
    jobs,
    external,
    credentials,
    workspaces,
    sessions,
    pairing: new Pairing(store, credentials, signer, settings.pairing),
    views: new Views(db, machine.guests, leases),
    links: new Links(store, machine.ports, lifecycle, bus),
    openTerminal: (workspace: WorkspaceRow, size: TerminalSize) =>
      openTerminal(jobs, machine.processes, workspace, size),
    balance: (accountId: string) => balanceOf(db, accountId),
    node: machine.node,
    limitations: machine.limitations,
    /** Lets the changes that are under way finish. Guests and jobs run on. */
    async close() {
      clearInterval(timer);
      leases.setClosed(true);
      await Promise.all([lifecycle.settled(), external.close()]);
    },
  };
}
