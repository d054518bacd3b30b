import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { destination, pino } from "pino";
import { defaults } from "../contract/limits.js";
import { openCore } from "../core/core.js";
import { openStore } from "../core/store/store.js";
import { releaseIfUnused } from "../sandbox/keeper.js";
import { type Identity, layoutOf } from "../sandbox/layout.js";
import { openLocalMachine } from "../sandbox/local-machine.js";
import { Addresses } from "./addresses.js";
import { type Home, keyRing, ownerTokenOf, writePrivately } from "./home.js";
import { devServerVariables } from "./preview/dev-servers.js";
import { mountRoutes } from "./routes.js";
import type { Settings } from "./settings/settings.js";

export interface LaunchOptions {
  port?: number | undefined;
  host?: string | undefined;
  /** Take any port when the default one is in use. */
  fallbackPort?: boolean | undefined;
  onReady: (ready: { url: string; pid: number; home: string; limitations: string[] }) => void;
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

async function run({ home, identity, settings, onReady, ...where }: ServeOptions): Promise<void> {
  // The image's files are made under it, and other users of a guest must be able to read them.
  process.umask(0o022);
  const log = pino(
    { base: undefined },
    destination({ fd: 2, sync: true }).on("error", () => {}),
  );
  const host = where.host ?? defaults.host;
  // First, since a port that is taken is the likeliest failure. Requests wait until there are routes.
  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 65_000, maxHeaderSize: 65_536 });
  const early: (() => void)[] = [];
  for (const event of ["request", "upgrade"])
    server.on(event, (...args) => early.push(() => server.emit(event, ...args)));
  const addresses = new Addresses(host, await listen(server, host, where), settings.reach);

  const store = await openStore(home.database);
  const machine = await openLocalMachine({
    home: home.dir,
    identity,
    env: process.env,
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
    env: process.env,
    settings,
  });

  const end = async () => {
    if (!server.listening) return;
    server.close();
    try {
      listener.close();
      await Promise.race([core.close().then(() => machine.close()), sleep(patienceMs)]);
      await store.close();
    } catch (err) {
      log.error({ err }, "could not end cleanly");
    }
    rmSync(home.serverFile, { force: true });
    process.exit(0);
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, end);
  // One connection's fault must not take every other client's server away.
  process.on("uncaughtException", (err) => log.error({ err }, "uncaught"));

  server.removeAllListeners("request").removeAllListeners("upgrade");
  const listener = mountRoutes(
    server,
    { core, settings, addresses, log, end },
    settings.discoveryFile ?? home.discoveryFile,
  );
  for (const replay of early.splice(0)) replay();
  await listener.bind();
  writePrivately(home.serverFile, JSON.stringify({ url: addresses.url, pid: process.pid }));
  onReady({ url: addresses.url, pid: process.pid, home: home.dir, limitations: machine.limitations });
}

async function listen(
  server: Server,
  host: string,
  where: Pick<LaunchOptions, "port" | "fallbackPort">,
): Promise<number> {
  const { port = defaults.port } = where;
  try {
    await once(server.listen({ host, port, backlog: 4096 }), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "EADDRINUSE" && where.fallbackPort) return listen(server, host, { port: 0 });
    const cause = code === "EADDRINUSE" ? "another program has that port" : message;
    throw new Error(
      `Cannot listen on ${host}:${port}: ${cause}. Choose another --port (0 picks a free one) or --host.`,
    );
  }
}
