import { alreadyServing } from "../contract/local-home.js";
import { layoutOf, type Mode } from "../sandbox/layout.js";
import { explainNamespaceTrouble } from "../sandbox/namespace-trouble.js";
import { findPrograms } from "../sandbox/programs.js";
import { IdsRefused } from "../sandbox/subordinate-ids.js";
import { runningServer } from "../sdk/local.js";
import { checkFormat, makeHome, requireDatabase } from "./home.js";
import { adoptIds, idsLost, idsToMap } from "./home-ids.js";
import { requireNativeModules } from "./native-modules.js";
import type { RestoreOptions } from "./restore.js";
import type { LaunchOptions } from "./serve.js";
import { cautionsAbout } from "./settings/listening.js";
import { loadSettings } from "./settings/settings.js";

/** What the first stage hands to the second, in this variable. */
const handoverVariable = "COPPICE_HANDOVER";
interface Handover {
  pid: number;
  mode: Mode;
  lock: number;
  home: string;
}

/** Checks all that can be without a port or the home, so it is safe beside a server that runs. */
export async function checkSettings(options: Omit<LaunchOptions, "onReady">) {
  const settings = await loadSettings(process.env, options);
  if (settings.fleet) (await import("./fleet/replica-settings.js")).replicaSettings(settings, settings.fleet);
  else {
    requireNativeModules();
    findPrograms(settings.environment);
  }
  const certificate = (await import("./doors/certificate.js")).readCertificate(settings);
  return {
    config: settings.configFile ?? null,
    public_url: settings.reach.publicUrl ?? null,
    certificate_expires_at_ms: certificate?.expiresAtMs ?? null,
    cautions: cautionsAbout(settings),
  };
}

export async function launch(options: LaunchOptions): Promise<void> {
  const settings = await loadSettings(process.env, options);
  if (settings.fleet) return (await import("./fleet/replica.js")).serveReplica(settings, settings.fleet, options);
  const entered = await enterHome(options);
  return (await import("./serve.js")).serve({ ...options, ...entered });
}

export async function restore(options: RestoreOptions) {
  const given = await loadSettings(process.env, options);
  if (given.fleet) return (await import("./fleet/restore.js")).restoreFleet(given, given.fleet, options);
  const { home, identity, settings } = await enterHome(options);
  return (await import("./restore.js")).restoreHome(home, identity, settings, options);
}

/**
 * Takes the home, in two stages. A process with threads cannot enter the keeper's namespaces, so the first stage
 * replaces itself with nsenter, which runs the same command line again. The pid stays the same throughout.
 */
async function enterHome(options: Omit<LaunchOptions, "onReady">, { hasRows = true } = {}) {
  const { env } = process;
  const handover = JSON.parse(env[handoverVariable] ?? "null") as Handover | null;
  delete env[handoverVariable];
  const settings = await loadSettings(env, options);
  requireNativeModules();
  const { replaceProgram, setInherited, tryLock } = await import("../sandbox/linux/self.js");

  if (handover?.pid === process.pid) {
    setInherited(handover.lock, false);
    const home = makeHome({ COPPICE_HOME: handover.home });
    return { home, settings, identity: adoptIds(home, checkFormat(home, handover.mode)) };
  }

  const programs = findPrograms(settings.environment);
  const home = makeHome(env);
  const mode = process.geteuid?.() === 0 ? "root" : "user";
  const lock = tryLock(home.lock);
  if (lock === undefined) {
    const other = runningServer(env);
    const where = other ? ` at ${other.url} (pid ${other.pid})` : "";
    const message = `A server is running on ${home.dir} already${where}. Use it, or end it with \`coppice stop\`.`;
    throw Object.assign(new Error(message), { exitCode: alreadyServing });
  }
  const format = checkFormat(home, mode);
  if (hasRows) requireDatabase(home);
  const wanted = { ids: idsToMap(home, format), needsIds: format.subordinateIds !== undefined };
  (await import("./reserve.js")).releaseReserve(home);
  const { ensureKeeper } = await import("../sandbox/keeper.js");
  const enter = await ensureKeeper(layoutOf(home.dir, mode), mode, programs, wanted).catch((error: Error) => {
    if (error instanceof IdsRefused && wanted.ids) throw idsLost(home, wanted.ids, error.message);
    throw "code" in error ? error : new Error(explainNamespaceTrouble(error.message));
  });
  const next: Handover = { pid: process.pid, mode, lock, home: home.dir };
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  // nsenter leaves the working directory at the root, and a relative path in a setting must still work.
  const back = ["/usr/bin/env", `--chdir=${process.cwd()}`, "--"];
  return replaceProgram([...enter, ...back, ...again], { ...env, [handoverVariable]: JSON.stringify(next) }, [lock]);
}

export async function agent(): Promise<void> {
  const { home, identity, settings } = await enterHome({}, { hasRows: false });
  return (await import("./fleet/agent.js")).serveNode(home, identity, settings);
}
