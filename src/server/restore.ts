import { type Choices, type Restored, restore } from "../core/backups/restore.js";
import { releaseIfUnused } from "../sandbox/keeper.js";
import { type Identity, layoutOf } from "../sandbox/layout.js";
import { openLocalMachine } from "../sandbox/local-machine.js";
import type { Home } from "./home.js";
import { openStorage, restoreKeys } from "./home-backups.js";
import { claimStore, openStore } from "./home-store.js";
import type { Settings } from "./settings/settings.js";

export interface RestoreOptions extends Choices {
  config?: string | undefined;
  report(message: string): void;
}

/** Call it in the keeper's namespaces, with the home's lock. No server runs meanwhile. */
export async function restoreHome(
  home: Home,
  identity: Identity,
  settings: Settings,
  { report, ...choices }: RestoreOptions,
): Promise<Restored> {
  process.umask(0o022);
  const closers = [() => releaseIfUnused(layoutOf(home.dir, identity.mode))];
  try {
    const storage = await openStorage(home, settings);
    if (!storage)
      throw new Error("Set COPPICE_BLOB_URL and COPPICE_BACKUP_PASSWORD to those that the backup was made with.");
    const { databaseUrl } = settings.storage;
    const store = await openStore(home, databaseUrl);
    closers.unshift(store.close);
    const { environment: env, jobLogBytes } = settings;
    const machine = await openLocalMachine({
      home: home.dir,
      identity,
      env,
      jobLogBytes,
      programsDir: new URL(".", import.meta.url),
    });
    closers.unshift(machine.close);
    const prepare = async (files: Record<string, string>) => {
      await claimStore(home, store, Boolean(databaseUrl));
      restoreKeys(home, settings, files);
    };
    return await restore({ ...storage, store, machine, prepare, report }, choices);
  } finally {
    for (const close of closers) await close();
  }
}
