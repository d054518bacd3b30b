import { mkdirSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { alreadyServing } from "../../contract/local-home.js";
import { migrate } from "../../core/store/migrate.js";
import { openFleetMachine } from "../../fleet/fleet-machine.js";
import { armCrashPoints } from "../../sandbox/crash-points.js";
import { layoutOf } from "../../sandbox/layout.js";
import type { Machine } from "../../sandbox/machine.js";
import { runningServer } from "../../sdk/local.js";
import { type Doors, openDoors } from "../doors/doors.js";
import { type Home, makeHome, writePrivately } from "../home.js";
import { openBucket, openStorage } from "../home-backups.js";
import type { LaunchOptions } from "../serve.js";
import { startServing } from "../serving.js";
import type { FleetSettings } from "../settings/fleet.js";
import { cautionsAbout } from "../settings/listening.js";
import type { Settings } from "../settings/settings.js";
import type { Health } from "../watch/health.js";
import { openLog } from "../watch/log.js";
import { Election } from "./election.js";
import { StoredKeys, unseal } from "./keys.js";
import { Lead } from "./lead.js";
import type { LeadRow } from "./lead-row.js";
import { Relay } from "./relay.js";
import { type ReplicaSettings, replicaSettings } from "./replica-settings.js";
import { databaseOf, type Session } from "./session.js";
import { Switchboard } from "./switchboard.js";

/** How long a lead that hands over gives the requests under way, before core lets its changes finish. */
const lastRequestsMs = 500;
/** A `coppice restore` in this container ends with it, and has its result to print. */
const lastWordsMs = 2000;

interface Parts {
  home: Home;
  settings: Settings;
  fleet: FleetSettings;
  given: ReplicaSettings;
  log: Logger;
  doors: Doors;
  board: Switchboard;
}

/** `coppice serve` as one of a fleet's replicas. Resolves once the fleet has a lead, which may still be starting. */
export async function serveReplica(settings: Settings, fleet: FleetSettings, options: LaunchOptions): Promise<void> {
  const given = replicaSettings(settings, fleet);
  const home = await enterHome(options);
  armCrashPoints(settings.crashFile);
  const log = openLog(settings.watching.logLevel);
  const relay = new Relay(given.identity);
  let doors: Doors | undefined;
  const board = new Switchboard({
    relay,
    log,
    leadWaitMs: fleet.leadWaitMs,
    arrivalMs: settings.listening.arrivalMs,
    enter: (socket, isSecure) => doors?.enter(socket, isSecure),
    isLink: (host) => doors?.addresses.linkToken(host) !== undefined,
  });
  doors = await openDoors(settings, log, { divert: board.accept });
  await relay.listen({ host: fleet.address, port: fleet.port }, board.serves, board.take);
  const ready = {
    url: doors.localUrl,
    public_url: doors.addresses.publicUrl ?? null,
    pid: process.pid,
    home: home.dir,
  };
  writePrivately(home.serverFile, JSON.stringify({ url: ready.url, pid: ready.pid }));

  await new Replica({ home, settings, fleet, given, log, doors, board }).start();
  log.info({ ...ready, config: settings.configFile }, "listening");
  for (const caution of cautionsAbout(settings)) log.warn(caution);
  options.onReady({ ...ready, limitations: [] }, undefined);
}

async function enterHome({ fallbackPort }: LaunchOptions): Promise<Home> {
  const home = makeHome(process.env);
  const other = runningServer(process.env);
  // A container that starts again has its old home, and the old pid may be that of any process or thread.
  const answer = other && fetch(`${other.url}/healthz`, { signal: AbortSignal.timeout(5000) });
  if (other && (await answer?.catch(() => undefined))) {
    const message = `A server is running on ${home.dir} already at ${other.url} (pid ${other.pid}). Use it.`;
    throw Object.assign(new Error(message), { exitCode: alreadyServing });
  }
  // A command that finds no server starts one so.
  if (fallbackPort)
    throw new Error(`No replica of the fleet runs on ${home.dir}. Run this in an API pod, or set COPPICE_ENDPOINT.`);
  mkdirSync(layoutOf(home.dir, "root").scratch, { recursive: true });
  return home;
}

/** It passes connections on, and may lead once: core cannot be started twice in a process. */
class Replica {
  private readonly election: Election;
  private lead: Lead | undefined;
  private machine: Machine | undefined;
  private serving: Awaited<ReturnType<typeof startServing>> | undefined;
  private handover: Promise<void> | undefined;
  private ownerToken: string | undefined;
  private isDisplaced = false;
  private onStarted = () => {};

  constructor(private readonly parts: Parts) {
    const { given, fleet, log, board } = parts;
    this.election = new Election({
      database: databaseOf(given.databaseUrl, fleet.leaseMs),
      fleetKey: given.fleetKey,
      place: { host: fleet.address, port: fleet.port },
      log,
      onSeen: (row) => this.see(row),
      onElected: (session, row) =>
        void board.serveAfter(this.takeOver(session, row)).catch((error) => this.fail(error)),
    });
  }

  start(): Promise<void> {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => void this.drain());
    this.election.run().catch((error) => this.fail(error));
    return new Promise((resolve) => {
      this.onStarted = resolve;
    });
  }

  private see(row: LeadRow | undefined): void {
    this.parts.board.follow(row);
    if (!row) return;
    if (this.lead && !this.handover && row.epoch !== this.lead.row.epoch) this.deposed();
    this.publish(unseal(this.parts.given.fleetKey, row.keys).owner.trim());
    this.onStarted();
    if (row.isRestoring && this.serving && !this.handover) {
      this.parts.log.warn("stepping down for a restore");
      this.isDisplaced = true;
      void this.handOver();
    } else if (this.isDisplaced && !row.isRestoring) {
      this.isDisplaced = false;
      void this.handOver().then(() => setTimeout(() => this.exit(0), lastWordsMs));
    }
  }

  /** For the CLI in this pod. */
  private publish(token: string): void {
    if (token !== this.ownerToken) writePrivately(this.parts.home.ownerToken, `${token}\n`);
    this.ownerToken = token;
  }

  private async takeOver(session: Session, row: LeadRow): Promise<Health> {
    const { home, settings, fleet, given, log, doors, board } = this.parts;
    const { epoch, home_id: homeId } = row;
    log.warn({ epoch }, "taking the lead");
    const lead = new Lead(session, row, () => this.deposed());
    this.lead = lead;
    board.follow(row);
    const { store, confirm: confirmLead } = lead;
    await lead.patiently(() => migrate(store));
    const keys = new StoredKeys(store.db, given.fleetKey, unseal(given.fleetKey, row.keys));
    const storage = await openStorage(home, settings, keys.files);
    const bucket = storage?.blobs.bucket ?? (await openBucket(given.blobUrl));
    const machine = await openFleetMachine({
      db: store.db,
      bucket,
      blobKey: keys.blobKey,
      homeId,
      epoch,
      settings: fleet,
      log,
      confirmLead,
    });
    this.machine = machine;
    this.serving = await startServing({
      ...{ home, settings, log, doors, store, machine },
      keys: keys.forCore((token) => this.publish(token)),
      storage: storage && { ...storage, homeId },
      end: () => void this.drain(),
    });
    log.info({ epoch }, "leading");
    return this.serving.health;
  }

  /** A lead gives the lock up at once, and like any other replica passes connections on while it drains. */
  private async drain(): Promise<void> {
    const { settings, log, board } = this.parts;
    // To end a lead that is still starting is no worse than a crash, and quicker than to wait for it.
    if (board.isDraining || (this.lead && !this.serving)) this.exit(0);
    log.info("stopping");
    board.isDraining = true;
    this.election.withdraw();
    await Promise.all([this.handOver(), sleep(settings.listening.drainMs)]);
    this.exit(0);
  }

  private handOver(): Promise<void> {
    const { doors, board } = this.parts;
    const stepDown = async () => {
      board.stopServing();
      doors.endKeepAlive();
      const deadline = performance.now() + lastRequestsMs;
      while (board.served.size > 0 && performance.now() < deadline) await sleep(10);
      doors.closeIdle();
      await this.serving?.close();
      this.lead?.resign();
      // Even if core's changes have not finished, since this process lives on.
      await this.machine?.close();
      // The answers to the last changes leave first.
      await sleep(20);
      for (const socket of board.served) socket.destroy();
    };
    this.handover ??= stepDown();
    return this.handover;
  }

  private deposed(): never {
    return this.fail(new Error("Another replica has taken the lead. This one ends, to be started again."));
  }

  private fail(error: Error): never {
    this.parts.log.error({ cause: error.message }, "this replica cannot go on");
    return this.exit(1);
  }

  private exit(code: number): never {
    rmSync(this.parts.home.serverFile, { force: true });
    process.exit(code);
  }
}
