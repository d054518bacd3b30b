import type { Machine } from "../sandbox/machine.js";
import { Audit } from "./accounts/audit.js";
import { Credentials } from "./accounts/credentials.js";
import { Keys } from "./accounts/keys.js";
import { Pairing, type PairingTimes } from "./accounts/pairing.js";
import { Signer } from "./accounts/signer.js";
import { type OwnerToken, Users } from "./accounts/users.js";
import { Backups, type Storage } from "./backups/backups.js";
import { Bus } from "./bus.js";
import { doChores } from "./chores.js";
import { Code } from "./code/code.js";
import { CodeSummaries } from "./code/summaries.js";
import { dropUnusedTrails } from "./code/trails.js";
import { Exports } from "./exports/exports.js";
import { ExternalServers } from "./external/external-servers.js";
import { Files } from "./files/files.js";
import { Fsck } from "./fsck/fsck.js";
import { OlderDatabase } from "./fsck/older-database.js";
import { Images } from "./images/images.js";
import { Intake } from "./images/intake.js";
import { Batches } from "./jobs/batches.js";
import { Commands } from "./jobs/commands.js";
import { Errands } from "./jobs/errands.js";
import { Jobs } from "./jobs/jobs.js";
import { JobLogs } from "./jobs/logs.js";
import { Turns } from "./jobs/turns.js";
import { PortDialler } from "./links/dialler.js";
import { Links } from "./links/links.js";
import { Passes } from "./links/passes.js";
import type { Log } from "./log.js";
import { Access } from "./network/access.js";
import { Policies } from "./network/policies.js";
import { TrafficLog } from "./network/traffic.js";
import { Nodes } from "./nodes.js";
import { Admission } from "./plans/admission.js";
import { DiskWatch } from "./plans/disk-watch.js";
import { EmergencyStop, readEstop } from "./plans/emergency-stop.js";
import { Enforcer } from "./plans/enforcer.js";
import { Plans } from "./plans/plans.js";
import type { PlanSettings } from "./plans/standing.js";
import { Secrets } from "./secrets/secrets.js";
import { type KeyRing, Vault } from "./secrets/vault.js";
import { ServiceRunner } from "./services/runner.js";
import { Services } from "./services/services.js";
import { type SessionLimits, Sessions } from "./sessions/sessions.js";
import { SetupCache } from "./setup/cache.js";
import { Hooks } from "./setup/hooks.js";
import { Setups } from "./setup/setups.js";
import { openSignIn } from "./sign-in/sign-in.js";
import type { Store } from "./store/store.js";
import { Watermark } from "./store/watermark.js";
import { Templates } from "./templates/templates.js";
import { Agents } from "./terminals/agents.js";
import type { KeepTimes } from "./terminals/kept-shell.js";
import { Terminals } from "./terminals/terminals.js";
import { Activity } from "./workspaces/activity.js";
import { History } from "./workspaces/history.js";
import { Housekeeping } from "./workspaces/housekeeping.js";
import { Layers } from "./workspaces/layers.js";
import { Leases } from "./workspaces/leases.js";
import { Lifecycle } from "./workspaces/lifecycle.js";
import { Pruning } from "./workspaces/pruning.js";
import { Views } from "./workspaces/views.js";
import { Workspaces } from "./workspaces/workspaces.js";

export interface CoreOptions {
  store: Store;
  machine: Machine;
  log: Log;
  signingKey: Buffer;
  encryptionKey: Buffer;
  secretsKeys: KeyRing;
  ownerToken: OwnerToken;
  /** For backups. */
  storage: Storage | undefined;
  /** The server's own variables. */
  env: NodeJS.ProcessEnv;
  settings: {
    longestChain: number;
    /** 0 for never. */
    idleMs: number;
    logRetentionMs: number;
    auditRetentionMs: number;
    serviceWaitMs: number;
    sessions: SessionLimits;
    terminals: KeepTimes;
    pairing: PairingTimes;
    signIn: { sessionMs: number };
    plans: PlanSettings;
    fleet?: { captureMs: number } | undefined;
  };
}

export type Core = Awaited<ReturnType<typeof openCore>>;

/** How often the meter notes that guests run. A machine that goes down is not charged for up to this long. */
const reviewMs = 10_000;
const longestStartWaitMs = 10_000;
const floorMs = 250;
const wardenMs = 1000;
const collectMs = 600_000;

/** Puts the rules together, and brings the rows and the machine back in step after whatever ended the last server. */
export async function openCore({
  store: plainStore,
  machine,
  log,
  signingKey,
  encryptionKey,
  secretsKeys,
  ownerToken,
  storage,
  env,
  settings,
}: CoreOptions) {
  const watermark = new Watermark(plainStore, machine.disks);
  const { store, accessStore } = watermark;
  const { db } = store;
  const { disks, guests, processes, fleet } = machine;
  const bus = new Bus();
  const signer = new Signer(signingKey);
  const credentials = new Credentials(db, signer, bus);
  const activity = new Activity();
  const layers = new Layers(store, watermark, disks, log, settings.longestChain, fleet !== undefined);
  const vault = new Vault(store, secretsKeys, env);
  const traffic = new TrafficLog(db, machine.egress);
  const access = new Access(db, machine, vault, traffic);
  const admission = new Admission(disks, settings.plans);
  const placement = fleet && new (await import("./fleet/placement.js")).Placement(db, fleet, admission);
  const leases = new Leases(store, machine, layers, access, admission, placement);
  const lifecycle = new Lifecycle(store, guests, leases, admission, bus, log);
  const workspaces = new Workspaces(store, guests, lifecycle, admission);
  const history = new History(store, lifecycle, leases);
  const housekeeping = new Housekeeping({ store, machine, lifecycle, leases, layers, activity, bus });
  const enforcer = new Enforcer(db, guests, lifecycle, admission, log);
  const disk = new DiskWatch({ db, disks, guests, layers, housekeeping, admission, enforcer, log });
  const jobs = new Jobs(db, processes, lifecycle, activity, access, traffic, admission, bus, log);
  const logs = new JobLogs(db, processes);
  const errands = new Errands(db, machine, lifecycle, layers, activity, admission);
  const code = new Code(store.db, errands);
  const summaries = new CodeSummaries({ db, guests, activity, admission, log, read: (row) => code.summary(row) });
  const runner = new ServiceRunner(db, jobs, processes, lifecycle, log);
  const sessions = new Sessions(db, credentials, workspaces, bus, settings.sessions);
  const agents = new Agents(sessions, machine.ports, processes, access);
  const audit = new Audit(db, log);
  const users = new Users(accessStore, credentials, ownerToken, (accountId) => enforcer.review(accountId));
  const olderDatabase = new OlderDatabase({ watermark, machine, layers, logs, workspaces, users, log });
  const pairing = new Pairing(accessStore, credentials, signer, settings.pairing);
  const stop = new EmergencyStop();
  await stop.set(await readEstop(db));
  const external = new ExternalServers({ store, stop, log, encryptionKey, env });
  const links = new Links(accessStore, machine.ports, bus);
  const images = new Images(store, layers, disk);
  const backups = new Backups({ store, machine, layers, leases, lifecycle, log, storage });
  const hooks = new Hooks(db, jobs, lifecycle, log);
  const cache = new SetupCache({ db, guests, fleet, lifecycle, leases, errands, access, activity });
  const startWaitMs = Math.min(settings.serviceWaitMs, longestStartWaitMs);
  bus.subscribe("workspace.booted", "", (id) => runner.booted(id));
  bus.subscribe("workspace.booted", "", (id) => hooks.runSoon(id, "start"));
  bus.subscribe("workspace.deleted", "", (id) => {
    for (const each of [activity, access, traffic, runner, summaries]) each.forget(id);
  });
  bus.subscribe("account.started", "", (id) => enforcer.reviewSoon(id));

  const refresh = (accountId?: string) => access.refresh(lifecycle, accountId);

  await users.ensureOwner();
  await access.adopt();
  await errands.sweep();
  await logs.sweep();
  await jobs.adopt();
  await runner.watchRunning();
  const tidy = () => olderDatabase.review().then(() => layers.collect());
  const catchUp = async () => {
    await lifecycle.review();
    await enforcer.adopt();
    // In a fleet this needs the storage, which nothing else here may wait for.
    if (fleet) tidy().catch((err) => log.error({ err }, "could not collect layers"));
    else await tidy();
    await access.redeliver(lifecycle).catch((err) => log.error({ err }, "could not give guests their secrets' files"));
    await runner.startAllMissing();
  };
  // This waits for each node that does not answer, and the rest of a fleet must not.
  if (fleet) catchUp().catch((err) => log.error({ err }, "could not catch up with the nodes"));
  else await catchUp();
  await external.start();

  const { idleMs, logRetentionMs } = settings;
  const captureMs = settings.fleet?.captureMs ?? 0;
  const warden =
    fleet &&
    new (await import("./fleet/warden.js")).Warden({
      store,
      machine,
      fleet,
      lifecycle,
      leases,
      layers,
      log,
      captureMs,
    });
  const stopChores = doChores(log, [
    { everyMs: reviewMs, work: () => lifecycle.review() },
    { everyMs: reviewMs, work: () => sessions.review() },
    { everyMs: reviewMs, work: () => traffic.write() },
    { everyMs: reviewMs, work: () => enforcer.reviewAll() },
    { everyMs: reviewMs, work: () => activity.save(db) },
    { everyMs: reviewMs / 2, work: () => summaries.catchUp() },
    { everyMs: collectMs, work: () => dropUnusedTrails(db) },
    { everyMs: floorMs, work: () => enforcer.guardFloor() },
    { everyMs: floorMs, work: () => jobs.catchUp() },
    { everyMs: settings.plans.diskPollMs, work: () => disk.poll() },
    { everyMs: collectMs, work: tidy },
    { everyMs: collectMs, work: () => audit.expire(Date.now() - settings.auditRetentionMs) },
    { everyMs: Math.min(collectMs, logRetentionMs / 4), work: () => logs.expire(Date.now() - logRetentionMs) },
    ...(warden ? [{ everyMs: wardenMs, work: () => warden.review() }] : []),
    ...(storage?.everyMs ? [{ everyMs: Math.min(reviewMs, storage.everyMs), work: () => backups.makeIfDue() }] : []),
    ...(idleMs > 0 ? [{ everyMs: Math.min(reviewMs, idleMs / 4), work: () => housekeeping.pauseIdle(idleMs) }] : []),
  ]);

  return {
    bus,
    activity,
    lifecycle,
    history,
    housekeeping,
    jobs,
    logs,
    code,
    summaries,
    external,
    credentials,
    users,
    audit,
    pairing,
    workspaces,
    sessions,
    vault,
    traffic,
    secrets: new Secrets(store, vault, refresh),
    policies: new Policies(store, refresh),
    commands: new Commands(db, jobs, history),
    batches: new Batches(db, jobs, logs, new Turns(db, admission, housekeeping), (workspace) =>
      code.linesChanged(workspace),
    ),
    services: new Services(store, lifecycle, runner, admission),
    fsck: new Fsck({ db, store, machine, layers, lifecycle, logs, olderDatabase }),
    olderDatabase,
    files: new Files(errands),
    exports: new Exports({ store, machine, lifecycle, layers, workspaces, admission, disk }),
    keys: new Keys(accessStore, credentials, workspaces),
    signIn: openSignIn({ store: accessStore, credentials, users }, settings.signIn.sessionMs),
    passes: new Passes(signer, credentials),
    views: new Views(db, guests, leases, disk, activity, summaries, placement),
    links,
    images,
    backups,
    intake: new Intake({ store, machine, errands, layers, access, admission, stop, images }),
    templates: new Templates({ store, disks, fleet, lifecycle, layers, vault, disk }),
    setups: new Setups({ store, guests, lifecycle, leases, errands, links, hooks, cache, startWaitMs }),
    ports: new PortDialler(db, machine.ports, lifecycle, runner, hooks, settings.serviceWaitMs),
    admission,
    stop,
    disk,
    plans: new Plans({ store, admission, enforcer, stop, disk, unenforced: machine.unenforced }),
    pruning: new Pruning({ store, disks, lifecycle, leases, layers, errands }),
    agents,
    terminals: new Terminals(jobs, processes, credentials, agents, hooks, settings.terminals),
    nodes: new Nodes(db, machine, admission),
    node: machine.node,
    limitations: machine.limitations,
    /** Lets the changes that are under way finish. Guests and jobs run on. */
    async close() {
      stopChores();
      enforcer.close();
      summaries.close();
      leases.setClosed(true);
      await Promise.all([
        lifecycle.settled().then(() => errands.close()),
        external.close(),
        activity.save(db),
        traffic.write(),
      ]);
    },
  };
}
