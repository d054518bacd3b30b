import { randomBytes } from "node:crypto";
import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { localHome } from "../contract/local-home.js";
import type { Environment } from "../contract/settings.js";
import { newCredential } from "../core/accounts/tokens.js";
import type { OwnerToken } from "../core/accounts/users.js";
import { type Identity, identityFor, layoutOf, type Mode } from "../sandbox/layout.js";
import type { SubordinateIds } from "../sandbox/subordinate-ids.js";

/** Raise it when an older release could misread a home. Only a home with `userxattr` needs version 2. */
const formatVersion = 2;

export interface Format {
  version: number;
  /** For a normal user it always has one id, which is all that a release without subordinate ids can map. */
  identity: Identity;
  subordinateIds?: SubordinateIds;
}

export type Home = ReturnType<typeof makeHome>;

export function makeHome(env: Environment) {
  const wanted = localHome(env).dir;
  try {
    mkdirSync(wanted, { recursive: true, mode: 0o700 });
  } catch (cause) {
    throw new Error(`Cannot make the home ${wanted} (${(cause as Error).message}). Set COPPICE_HOME.`, { cause });
  }
  const home = localHome({ COPPICE_HOME: realpathSync(wanted) });
  if (home.dir.startsWith("/usr/")) {
    throw new Error(`The home ${home.dir} is inside /usr, which every workspace sees. Set COPPICE_HOME elsewhere.`);
  }
  return {
    ...home,
    discoveryFile: join(home.dir, "mcp.json"),
    reserve: join(home.dir, "reserve"),
    format: join(home.dir, "format.json"),
    database: join(home.dir, "coppice.db"),
    postgresId: join(home.dir, "postgres.id"),
    signingKey: join(home.dir, "signing.key"),
    secretsKey: join(home.dir, "secrets.key"),
    encryptionKey: join(home.dir, "encryption.key"),
  };
}

/** A reader sees the whole file or none of it, after a power cut too. */
export function writePrivately(file: string, text: string): void {
  writeFileSync(`${file}.tmp`, text, { mode: 0o600, flush: true });
  renameSync(`${file}.tmp`, file);
  const dir = openSync(dirname(file), "r");
  fsyncSync(dir);
  closeSync(dir);
}

export function readOrCreate(file: string, create: () => string): string {
  if (!existsSync(file)) writePrivately(file, `${create()}\n`);
  return readFileSync(file, "utf8").trim();
}

export function ownerTokenOf({ ownerToken: file }: Home): OwnerToken {
  return {
    read() {
      const token = readOrCreate(file, newCredential);
      if (/^cpc_[\w-]{43}$/.test(token)) return token;
      throw new Error(`${file} is damaged. Delete it to get a new one.`);
    },
    write: (token) => writePrivately(file, `${token}\n`),
  };
}

/** A file of keys, one to a line. `loss` says what deleting it costs. */
export function keyRing(file: string, loss: string) {
  return {
    read(): [Buffer, ...Buffer[]] {
      const lines = readOrCreate(file, () => randomBytes(32).toString("hex")).split(/\s+/);
      if (lines.every((line) => /^[0-9a-f]{64}$/.test(line)))
        return lines.map((line) => Buffer.from(line, "hex")) as [Buffer];
      throw new Error(`${file} is damaged. Restore it, or delete it; ${loss}.`);
    },
    write: (keys: Buffer[]) => writePrivately(file, keys.map((key) => `${key.toString("hex")}\n`).join("")),
  };
}

/** The ids that the home's layers hold. Refuses a home that this server would damage, before changing anything. */
export function checkFormat(home: Home, mode: Mode): Format {
  const text = readOrCreate(home.format, () => {
    const identity = identityFor(mode);
    return JSON.stringify({ version: identity.userxattr ? 2 : 1, identity });
  });
  let format: Format;
  try {
    format = JSON.parse(text);
  } catch (cause) {
    throw new Error(`${home.format} is damaged (${(cause as Error).message}). Restore it from a backup.`, { cause });
  }
  if (format.version > formatVersion) {
    throw new Error(
      `${home.dir} has format version ${format.version}, and this Coppice reads up to ${formatVersion}. Upgrade Coppice.`,
    );
  }
  if (format.identity.mode !== mode) {
    const who = { root: "root", user: "a normal user" };
    throw new Error(
      `${home.dir} was made by ${who[format.identity.mode]}, and its files cannot be used by ${who[mode]}. ` +
        "Start the server as before, or set COPPICE_HOME to another directory.",
    );
  }
  return format;
}

/** A new database would name no layer, and layers that nothing names are swept. */
export function requireDatabase(home: Home): void {
  if (hasWork(home) && !existsSync(home.postgresId) && !statSync(home.database, { throwIfNoEntry: false })?.size) {
    throw new Error(
      `${home.database} is missing, though the home has workspaces' files. Restore it, or use a new home.`,
    );
  }
}

export function hasWork(home: Home): boolean {
  const { layers, drafts } = layoutOf(home.dir, "root");
  return [layers, drafts].some((dir) => existsSync(dir) && readdirSync(dir).length > 0);
}
