import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { openCore } from "../core/core.js";
import { migrate } from "../core/store/migrate.js";
import { armCrashPoints } from "../sandbox/crash-points.js";
import { releaseIfUnused } from "../sandbox/keeper.js";
import { type Identity, layoutOf } from "../sandbox/layout.js";
import { openLocalMachine } from "../sandbox/local-machine.js";
import { dispatcher } from "./dispatch.js";
import { openDoors } from "./doors/doors.js";
import { giveBackMemoryAtRest } from "./give-back-memory.js";
import { type Home, keyRing, ownerTokenOf, writePrivately } from "./home.js";
import { openStorage } from "./home-backups.js";
import { claimStore, openStore } from "./home-store.js";
import { devServerVariables } from "./preview/dev-servers.js";
import { keepReserve } from "./reserve.js";
import { buildRoutes } from "./routes.js";
import { cautionsAbout, type Flags } from "./settings/listening.js";
import type { Settings } from "./settings/settings.js";
import { Health } from "./watch/health.js";
import { openLog } from "./watch/log.js";
import { Requests } from "./watch/requests.js";

export interface LaunchOptions extends Flags {
  /** The config file. */
  config?: string | undefined;
  /** Take any port when the default one is in use. */
  fallbackPort?: boolean | undefined;
  /** Make a URL that signs the first account in. A server with a public URL makes none. */
  signIn?: boolean | undefined;
  onReady: (
    ready: { url: string; public_url: string | null; pid: number; home: string; limitations: string[] },
    signInUrl: string | undefined,
  ) => void;
}

type ServeOptions = LaunchOptions & { home: Home; identity: Identity; settings: Settings };

/** How long a signal waits for a pause or a fork that is under way. Cutting one short loses nothing. */
const patienceMs = 5000;

/** Wires the whole server up. Call it in the keeper's namespaces. */
export async function serve(options: ServeOptions): Promise<void> {
  try {
    await run(options);
  } catch (error) {
    await releaseIfUnused(layoutOf(options.home.dir, options.identity.mode));
    throw error;
  }
}

async function run({ home, identity, settings, onReady, fallbackPort, signIn }: ServeOptions): Promise<void> {
  // The image's files are made under it, and other users of a guest must be able to read them.
  process.umask(0o022);
  armCrashPoints(settings.crashFile);
  const log = openLog(settings.watching.logLevel);
  // First, since a port that is taken is the likeliest failure.
  const doors = await openDoors(settings, log, fallbackPort);
  const { addresses, localUrl: url, certificate } = doors;

  const store = await openStore(home, settings.storage.databaseUrl);
  await migrate(store);
  const homeId = await claimStore(home, store, Boolean(settings.storage.databaseUrl));
  const storage = await openStorage(home, settings);
  const machine = await openLocalMachine({
    home: home.dir,
    identity,
    env: settings.environment,
    jobLogBytes: settings.jobLogBytes,
    programsDir: new URL(".", import.meta.url),
    variables: devServerVariables(settings.reach.previewDomain),
  });
  const core = await openCore({
    store,
    machine,
    log,
    signingKey: keyRing(home.signingKey, "biscuits and identity tokens must then be fetched anew").read()[0],
    encryptionKey: keyRing(
      home.encryptionKey,
      "external servers' variables and headers must then be saved anew",
    ).read()[0],
    secretsKeys: keyRing(settings.secretsKeyFile ?? home.secretsKey, "every secret must then be given its value anew"),
    ownerToken: ownerTokenOf(home),
    storage: storage && { ...storage, homeId },
    env: settings.environment,
    settings,
  });

  const health = new Health(store, log);
  let [isSignalled, isEnding] = [false, false];
  const end = async () => {
    if (isEnding) return;
    isEnding = true;
    log.info("stopping");
    doors.close();
    try {
      routes.listener.close();
      await Promise.race([core.close().then(() => machine.close()), sleep(patienceMs)]);
      await store.close();
    } catch (err) {
      log.error({ err }, "could not end cleanly");
    }
    rmSync(home.serverFile, { force: true });
    process.exit(0);
  };
  const onSignal = () => {
    const waitMs = isSignalled ? 0 : settings.listening.drainMs;
    isSignalled = true;
    void health.draining(() => sleep(waitMs).then(end));
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, onSignal);
  // One connection's fault must not take every other client's server away.
  process.on("uncaughtException", (err) => log.error({ err }, "uncaught"));

  const requests = new Requests(log, addresses);
  const services = { core, home, settings, addresses, log, db: store.db, requests, health, certificate, end };
  const routes = buildRoutes(services, settings.discoveryFile ?? home.discoveryFile);
  doors.admit(dispatcher(services, routes));
  await routes.listener.bind();
  writePrivately(home.serverFile, JSON.stringify({ url, pid: process.pid }));
  keepReserve(home);
  giveBackMemoryAtRest();
  const ready = { url, public_url: addresses.publicUrl ?? null, pid: process.pid, home: home.dir };
  log.info({ ...ready, config: settings.configFile }, "listening");
  for (const caution of cautionsAbout(settings)) log.warn(caution);
  const code = signIn && !addresses.publicUrl && (await core.signIn.browsers.issue("signin", await core.users.owner()));
  onReady({ ...ready, limitations: machine.limitations }, code ? `${url}/signin?code=${code.token}` : undefined);
}
