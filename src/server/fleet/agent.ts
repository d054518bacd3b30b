import { createHash } from "node:crypto";
import { createReadStream, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { Blobs } from "../../core/blobs/blobs.js";
import { imageLayerId } from "../../core/ids.js";
import { Agent } from "../../fleet/agent/agent.js";
import { credentialsOf, listen } from "../../fleet/channel/tls.js";
import { folderOf } from "../../fleet/storage/catalogue.js";
import { type Identity, layoutOf } from "../../sandbox/layout.js";
import { openLocalMachine } from "../../sandbox/local-machine.js";
import type { Disks } from "../../sandbox/machine.js";
import { type Home, writePrivately } from "../home.js";
import { openBucket } from "../home-backups.js";
import { devServerVariables } from "../preview/dev-servers.js";
import type { Settings } from "../settings/settings.js";
import { openLog } from "../watch/log.js";

/** Wires a node's agent up. Call it in the keeper's namespaces. */
export async function serveNode(home: Home, identity: Identity, settings: Settings): Promise<void> {
  const { fleet, storage, environment: env, jobLogBytes } = settings;
  if (!fleet || !storage.blobUrl)
    throw new Error("An agent needs COPPICE_FLEET and COPPICE_BLOB_URL. The chart sets both: see docs/fleet.md.");
  if (existsSync(home.database) || existsSync(home.postgresId))
    throw new Error(`${home.dir} is a single machine's home. Give the agent a COPPICE_HOME of its own.`);
  process.umask(0o022);
  const log = openLog(settings.watching.logLevel);
  const credentials = credentialsOf(fleet.keysDir, "node");
  const bucket = await openBucket(storage.blobUrl);
  const machine = await openLocalMachine({
    home: home.dir,
    identity,
    env,
    jobLogBytes,
    programsDir: new URL(".", import.meta.url),
    variables: devServerVariables(settings.reach.previewDomain),
  });
  const baseImage = await unpackBaseImage(machine.disks, fleet.baseImageFile);
  const agent = new Agent({
    machine,
    log,
    leaseMs: fleet.leaseMs,
    baseImage,
    blobsOf: (homeId) => new Blobs(bucket, layoutOf(home.dir, identity.mode).scratch, folderOf(homeId)),
    claim: (homeId, nowMs) => claim(home, machine.disks, baseImage, homeId, nowMs),
  });
  await listen({ host: fleet.address, port: fleet.port }, credentials, (socket) => agent.accept(socket));

  let ending: Promise<void> | undefined;
  const end = async () => {
    log.info("stopping");
    await agent.end();
    await machine.close();
    process.exit(0);
  };
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => (ending ??= end()));
  process.on("uncaughtException", (err) => log.error({ err }, "uncaught"));
  log.info({ port: fleet.port, home: home.dir, baseImage, limitations: machine.limitations }, "listening");
}

async function unpackBaseImage(disks: Disks, file: string): Promise<string> {
  if (!existsSync(file)) throw new Error(`There is no base image at ${file}. Set COPPICE_BASE_IMAGE_FILE.`);
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash);
  const layer = imageLayerId([hash.digest("hex")]);
  if (disks.missing([layer]).length > 0) {
    await disks.remove(layer);
    const tar = createGunzip({ chunkSize: 128 * 1024 });
    // The reader of `tar` is given any error.
    pipeline(createReadStream(file), tar).catch(() => {});
    await disks.unpack(tar, layer, true);
  }
  return layer;
}

/** A lead has all that its rows do not name deleted, so one with another database must not be let near these files. */
async function claim(home: Home, disks: Disks, baseImage: string, homeId: string, nowMs: number): Promise<number> {
  const file = join(home.dir, "fleet.id");
  const [known, sinceMs] = existsSync(file) ? readFileSync(file, "utf8").split(/\s/) : [];
  if (known === homeId) return Number(sinceMs);
  const { layers, drafts } = await disks.list();
  if (known && [...layers, ...drafts].some((id) => id !== baseImage)) {
    throw new Error(
      `${home.dir} on the node has the files of a fleet with another database. Use that database, or empty the directory and restart the agent`,
    );
  }
  writePrivately(file, `${homeId} ${nowMs}\n`);
  return nowMs;
}
