import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { freePort } from "./certificates.js";
import { daemon } from "./daemons.js";
import { eventually } from "./server.js";

const username = "tester";
const password = "correct-horse";
/** At bcrypt's lowest cost, since the registry checks it at each request. */
const passwordHash = "$2b$04$CoppiceTestRegistrySaeOQSrdcow1lkYCFimHA/u46BSiZ0b0B.";

/** Debian's docker-registry on loopback, over plain HTTP, which wants a password for everything. */
export async function startRegistry() {
  const program = daemon("docker-registry");
  const dir = mkdtempSync(join(tmpdir(), "coppice-registry-"));
  const host = `127.0.0.1:${await freePort()}`;
  const storageDir = join(dir, "storage");
  const config = {
    version: "0.1",
    log: { level: "info", accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: storageDir } },
    http: { addr: host, secret: "test" },
    auth: { htpasswd: { realm: "test", path: join(dir, "htpasswd") } },
  };
  writeFileSync(join(dir, "htpasswd"), `${username}:${passwordHash}\n`);
  writeFileSync(join(dir, "config.yml"), JSON.stringify(config));
  const child = spawn(program.command, ["serve", join(dir, "config.yml")], {
    stdio: ["ignore", "ignore", "pipe"],
    env: { ...program.env, OTEL_TRACES_EXPORTER: "none" },
  });
  const ended = once(child, "exit");

  const registry = {
    host,
    username,
    password,
    storageDir,
    /** Has a line for each request. */
    log: "",

    /** Where the registry keeps a layer, a config or a manifest. It serves the file unchecked. */
    blobFile(digest) {
      const hash = digest.replace("sha256:", "");
      return join(storageDir, "docker/registry/v2/blobs/sha256", hash.slice(0, 2), hash, "data");
    },

    /** Pushes a layout's only image or index byte for byte, so its digests are the layout's. Gives the topmost. */
    async push(layoutDir, reference) {
      const digestFile = join(dir, createHash("sha256").update(reference).digest("hex"));
      const access = ["--dest-tls-verify=false", `--dest-creds=${username}:${password}`];
      const copy = ["copy", "--quiet", "--all", "--preserve-digests", `--digestfile=${digestFile}`, ...access];
      const ends = [`oci:${layoutDir}`, `docker://${host}/${reference}`];
      await promisify(execFile)("skopeo", ["--insecure-policy", ...copy, ...ends], {
        env: { PATH: process.env.PATH, HOME: dir },
      });
      return readFileSync(digestFile, "utf8");
    },

    async close() {
      child.kill("SIGKILL");
      await ended;
      rmSync(dir, { recursive: true });
    },
  };
  child.stderr.on("data", (data) => {
    registry.log += data;
  });
  try {
    await eventually(() => expect(registry.log).toContain("listening on"));
  } catch (error) {
    await registry.close();
    throw error;
  }
  return registry;
}
