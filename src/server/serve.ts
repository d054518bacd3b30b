import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { migrate } from "../core/store/migrate.js";
import { armCrashPoints } from "../sandbox/crash-points.js";
import { releaseIfUnused } from "../sandbox/keeper.js";
import { type Identity, layoutOf } from "../sandbox/layout.js";
import { openLocalMachine } from "../sandbox/local-machine.js";
import { peerUidOf } from "../sandbox/network/socket-owner.js";
import { openDoors } from "./doors/doors.js";
import { type Home, keyRing, ownerTokenOf, writePrivately } from "./home.js";
import { openStorage } from "./home-backups.js";
import { claimStore, openStore } from "./home-store.js";
import { devServerVariables } from "./preview/dev-servers.js";
import { keepReserve } from "./reserve.js";
import { startServing } from "./serving.js";
import { cautionsAbout, type Flags } from "./settings/listening.js";
import type { Settings } from "./settings/settings.js";
import { openLog } from "./watch/log.js";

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
  const doors = await openDoors(settings, log, { fallbackPort });
  const { addresses, localUrl: url } = doors;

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
  const keys = {
    signingKey: keyRing(home.signingKey, "biscuits and identity tokens must then be fetched anew").read()[0],
    encryptionKey: keyRing(
      home.encryptionKey,
      "external servers' variables and headers must then be saved anew",
    ).read()[0],
    secretsKeys: keyRing(settings.secretsKeyFile ?? home.secretsKey, "every secret must then be given its value anew"),
    ownerToken: ownerTokenOf(home),
  };

  let [isSignalled, isEnding] = [false, false];
  const end = async () => {
    if (isEnding) return;
    isEnding = true;
    log.info("stopping");
    doors.close();
    await close();
    await store.close().catch((err) => log.error({ err }, "could not end cleanly"));
    rmSync(home.serverFile, { force: true });
    process.exit(0);
  };
  const parts = { home, settings, log, doors, store, machine, keys, storage: storage && { ...storage, homeId } };
  const { core, health, close } = await startServing({ ...parts, end, peerUidOf });
  const onSignal = () => {
    const waitMs = isSignalled ? 0 : settings.listening.drainMs;
    isSignalled = true;
    void health.draining(() => sleep(waitMs).then(end));
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, onSignal);

  writePrivately(home.serverFile, JSON.stringify({ url, pid: process.pid }));
  keepReserve(home);
  const ready = { url, public_url: addresses.publicUrl ?? null, pid: process.pid, home: home.dir };
  log.info({ ...ready, config: settings.configFile }, "listening");
  for (const caution of cautionsAbout(settings)) log.warn(caution);
  const code = signIn && !addresses.publicUrl && (await core.signIn.browsers.issue("signin", await core.users.owner()));
  onReady({ ...ready, limitations: machine.limitations }, code ? `${url}/signin?code=${code.token}` : undefined);
}
