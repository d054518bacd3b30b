import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Storage } from "../core/backups/backups.js";
import { Catalogue } from "../core/backups/catalogue.js";
import { Blobs } from "../core/blobs/blobs.js";
import type { Bucket } from "../core/blobs/bucket.js";
import { directoryBucket } from "../core/blobs/directory.js";
import { layoutOf } from "../sandbox/layout.js";
import { type Home, writePrivately } from "./home.js";
import type { Settings } from "./settings/settings.js";

/** Without these, the rows' secrets and tokens would be of no use. */
const keysOf = (home: Home, { secretsKeyFile }: Settings): Record<string, string> => ({
  owner: home.ownerToken,
  signing: home.signingKey,
  encryption: home.encryptionKey,
  secrets: secretsKeyFile ?? home.secretsKey,
});

export async function openBucket(blobUrl: string): Promise<Bucket> {
  const url = new URL(blobUrl);
  if (url.protocol === "file:") return directoryBucket(fileURLToPath(url));
  return (await import("../core/blobs/s3.js")).s3Bucket(url);
}

const readKeys = (home: Home, settings: Settings) =>
  Object.fromEntries(Object.entries(keysOf(home, settings)).map(([name, file]) => [name, readFileSync(file, "utf8")]));

/** Undefined for a server that makes no backups, and so never loads the AWS SDK. */
export async function openStorage(
  home: Home,
  settings: Settings,
  files: Storage["files"] = () => readKeys(home, settings),
): Promise<Omit<Storage, "homeId"> | undefined> {
  if (!settings.storage.backups) return undefined;
  const { blobUrl, password, everyMs, kept } = settings.storage.backups;
  const bucket = await openBucket(blobUrl);
  const blobs = new Blobs(bucket, layoutOf(home.dir, "root").scratch);
  return { blobs, catalogue: new Catalogue(bucket, password), everyMs, kept, files };
}

export function restoreKeys(home: Home, settings: Settings, files: Record<string, string>): void {
  for (const [name, file] of Object.entries(keysOf(home, settings))) {
    const text = files[name] as string;
    if (file !== settings.secretsKeyFile || !existsSync(file)) writePrivately(file, text);
    // It may be another server's too.
    else if (readFileSync(file, "utf8").trim() !== text.trim())
      throw new Error(`${file} holds another key than the backup does. Set COPPICE_SECRETS_KEY_FILE to a new file.`);
  }
}
