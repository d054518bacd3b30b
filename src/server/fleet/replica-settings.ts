import { createPrivateKey, hkdfSync, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { FleetSettings } from "../settings/fleet.js";
import type { Settings } from "../settings/settings.js";

/** The name in the certificate that all replicas share. */
export const apiName = "coppice-api";
const shortestKey = 32;

/** What a replica needs besides the usual settings. @throws for whatever it lacks. */
export function replicaSettings({ storage: { databaseUrl, blobUrl }, secretsKeyFile }: Settings, fleet: FleetSettings) {
  if (!databaseUrl) throw new Error("A fleet keeps its rows in Postgres. Set COPPICE_DATABASE_URL.");
  if (!blobUrl) throw new Error("A fleet keeps its layers in S3-compatible storage. Set COPPICE_BLOB_URL.");
  if (secretsKeyFile)
    throw new Error("A fleet keeps its secrets key in Postgres, under fleet.key. Unset COPPICE_SECRETS_KEY_FILE.");

  const path = (name: string) => join(fleet.keysDir, name);
  const read = <Result>(name: string, wanted: string, parse: (text: string) => Result | false): Result => {
    let text: string;
    try {
      text = readFileSync(path(name), "utf8").trim();
    } catch (cause) {
      const { code } = cause as NodeJS.ErrnoException;
      throw new Error(
        `Cannot read ${path(name)} (${code === "ENOENT" ? "it does not exist" : code}). Set COPPICE_FLEET_KEYS_DIR ` +
          "to a directory with api.crt, api.key, node.crt and fleet.key that the server's user can read.",
      );
    }
    try {
      const parsed = parse(text);
      if (parsed) return parsed;
    } catch {
      // Told below.
    }
    throw new Error(`${path(name)} is not usable. It must hold ${wanted}.`);
  };

  const cert = read("api.crt", `a self-signed certificate for the name ${apiName} in PEM form, not expired`, (text) => {
    const own = new X509Certificate(text);
    return Boolean(own.checkHost(apiName)) && own.verify(own.publicKey) && Date.parse(own.validTo) > Date.now() && own;
  });
  const key = read(
    "api.key",
    "the key of api.crt, in PEM form with no passphrase",
    (text) => cert.checkPrivateKey(createPrivateKey({ key: text, passphrase: "" })) && text,
  );
  read("node.crt", "the nodes' certificate, in PEM form", (text) => new X509Certificate(text));
  const secret = read("fleet.key", `${shortestKey} characters or more`, (text) => text.length >= shortestKey && text);
  return {
    databaseUrl,
    blobUrl,
    identity: { cert: cert.toString(), key },
    fleetKey: { file: path("fleet.key"), bytes: Buffer.from(hkdfSync("sha256", secret, "", "coppice keys", 32)) },
  };
}

export type ReplicaSettings = ReturnType<typeof replicaSettings>;
