import type { Reader } from "./reader.js";

export type FleetSettings = NonNullable<ReturnType<typeof fleetSettings>>;

/** Undefined on a single machine. The chart sets all of these. */
export function fleetSettings(read: Reader) {
  const name = read.text("COPPICE_FLEET");
  const settings = {
    namespace: read.text("COPPICE_FLEET_NAMESPACE") ?? "default",
    /** A replica's has api.crt, api.key, node.crt and fleet.key. An agent's has node.crt, node.key and api.crt. */
    keysDir: read.path("COPPICE_FLEET_KEYS_DIR") ?? "/etc/coppice/keys",
    /** Where other pods find this one. */
    address: read.text("COPPICE_FLEET_ADDRESS") ?? "127.0.0.1",
    /** An agent serves its machine there, and the leading replica takes the others' connections. */
    port: read.number("COPPICE_FLEET_PORT", 7421, 1, 65_535),
    leaseMs: 1000 * read.number("COPPICE_NODE_LEASE_SECS", 60, 2, 3600),
    /** How long a client's connection waits at a replica while none leads. */
    leadWaitMs: read.seconds("COPPICE_LEAD_WAIT_SECS", 30_000),
    captureMs: 1000 * read.number("COPPICE_CAPTURE_SECS", 300, 0, 7 * 24 * 3600),
    cacheBytes: 2 ** 20 * read.number("COPPICE_NODE_CACHE_MIB", 50 * 1024, 0, 2 ** 30),
    blobGraceMs: read.seconds("COPPICE_BLOB_GRACE_SECS", 3_600_000),
    baseImageFile: read.path("COPPICE_BASE_IMAGE_FILE") ?? "/opt/coppice/base-image.tar.gz",
  };
  return name ? { name, ...settings } : undefined;
}
