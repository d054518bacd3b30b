import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { type CoreOptions, openCore } from "../core/core.js";
import { dispatcher } from "./dispatch.js";
import type { Doors } from "./doors/doors.js";
import { giveBackMemoryAtRest } from "./give-back-memory.js";
import { buildRoutes } from "./routes.js";
import type { Services } from "./services.js";
import { Health } from "./watch/health.js";
import { Requests } from "./watch/requests.js";

export type CoreKeys = Pick<CoreOptions, "signingKey" | "encryptionKey" | "secretsKeys" | "ownerToken">;

type Parts = Pick<Services, "home" | "settings" | "end" | "peerUidOf"> &
  Pick<CoreOptions, "store" | "machine" | "storage"> & { log: Logger; doors: Doors; keys: CoreKeys };

/** How long a signal waits for a pause or a fork that is under way. Cutting one short loses nothing. */
const patienceMs = 5000;

/** Runs core behind the doors, as a single machine's server does, and the replica that leads a fleet. */
export async function startServing({
  home,
  settings,
  log,
  end,
  store,
  machine,
  storage,
  doors,
  keys,
  peerUidOf,
}: Parts) {
  const core = await openCore({ store, machine, log, ...keys, storage, env: settings.environment, settings });
  // One connection's fault must not take every other client's server away.
  process.on("uncaughtException", (err) => log.error({ err }, "uncaught"));

  const { addresses, certificate } = doors;
  const [health, requests] = [new Health(store, log), new Requests(log, addresses)];
  const services = {
    core,
    home,
    settings,
    addresses,
    log,
    db: store.db,
    requests,
    health,
    certificate,
    end,
    peerUidOf,
  };
  const routes = buildRoutes(services, settings.discoveryFile ?? home.discoveryFile);
  doors.admit(dispatcher(services, routes));
  await routes.listener.bind();
  giveBackMemoryAtRest();

  const close = async () => {
    try {
      routes.listener.close();
      await Promise.race([core.close().then(() => machine.close()), sleep(patienceMs)]);
    } catch (err) {
      log.error({ err }, "could not end cleanly");
    }
  };
  return { core, health, close };
}
