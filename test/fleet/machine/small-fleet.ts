import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, copyFileSync, mkdirSync, mkdtempSync, openSync, readFileSync, readSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { directoryBucket } from "../../../src/core/blobs/directory.js";
import { migrate } from "../../../src/core/store/migrate.js";
import { openSqlite } from "../../../src/core/store/sqlite.js";
import { openFleetMachine } from "../../../src/fleet/fleet-machine.js";
import { noCluster } from "../../../src/fleet/placement/cluster.js";
import { freePort, makeCertificate } from "../../support/certificates.js";
import { eventually, freshHome } from "../../support/server.js";

export const blobKey = "5a".repeat(32);

export function makeKeys(dir) {
  for (const side of ["api", "node"])
    copyFileSync(makeCertificate(dir, [`coppice-${side}`], side).cert, join(dir, `${side}.crt`));
  return dir;
}

/** A real agent, behind a relay that a test can cut. The lead finds it at `front`. */
async function startAgent(name, number, port, env) {
  const [front, address] = [`127.0.1.${number}`, `127.0.2.${number}`];
  const home = await freshHome({ env: { ...env, COPPICE_FLEET_ADDRESS: address } });
  const sockets = new Set();
  let [child, isCut] = [undefined, false];
  const relay = createServer({ noDelay: true }, (near) => {
    if (isCut) return near.destroy();
    const far = connect({ host: address, port, noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => sockets.delete(from) && to.destroy());
      from.pipe(to);
    }
  }).listen(port, front);
  const destroy = async (dir) => {
    const left = home.processes();
    await agent.kill("SIGKILL");
    for (const pid of left) if (pid !== child.pid) process.kill(pid, "SIGKILL");
    execFileSync("chmod", ["-R", "u+rwX", dir]);
    execFileSync("rm", ["-rf", dir]);
  };
  const agent = {
    name,
    front,
    address,
    home,
    log: "",
    async start() {
      const from = agent.log.length;
      child = home.spawn(["agent"]);
      child.stderr.on("data", (data) => {
        agent.log += data;
      });
      await eventually(() => expect(agent.log.slice(from)).toContain('"listening"'), 60_000);
    },
    async kill(signal) {
      if (child.kill(signal)) await once(child, "exit");
    },
    /** Whether the text is anywhere in the agent's own memory. */
    remembers(text) {
      const memory = openSync(`/proc/${child.pid}/mem`);
      const regions = readFileSync(`/proc/${child.pid}/maps`, "utf8").matchAll(/^(\w+)-(\w+) rw-p/gm);
      const found = [...regions].some(([, from, to]) => {
        const bytes = Buffer.alloc(Number(`0x${to}`) - Number(`0x${from}`));
        try {
          return readSync(memory, bytes, { position: BigInt(`0x${from}`) }) > 0 && bytes.includes(text);
        } catch {
          // It was unmapped meanwhile.
          return false;
        }
      });
      closeSync(memory);
      return found;
    },
    cut() {
      isCut = true;
      for (const socket of sockets) socket.destroy();
    },
    heal() {
      isCut = false;
    },
    async replaceDisk() {
      await destroy(home.home);
      await agent.start();
    },
    async close() {
      relay.close();
      await destroy(home.dir);
      expect(agent.log).not.toContain('"uncaught"');
    },
  };
  await agent.start();
  return agent;
}

/** Two agents on this machine, with a directory for storage and no Kubernetes. The lead is this process. */
export async function startSmallFleet({ leaseSecs = 20, ...settings } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-fleet-"));
  const [storage, port] = [join(dir, "storage"), await freePort()];
  for (const path of ["storage", "image/usr"]) mkdirSync(join(dir, path), { recursive: true });
  execFileSync("tar", ["-C", `${dir}/image`, "-czf", `${dir}/image.tar.gz`, "usr"]);
  const env = {
    COPPICE_FLEET: "small",
    COPPICE_LOG_LEVEL: "info",
    COPPICE_FLEET_PORT: String(port),
    COPPICE_FLEET_KEYS_DIR: makeKeys(dir),
    COPPICE_NODE_LEASE_SECS: String(leaseSecs),
    COPPICE_BASE_IMAGE_FILE: `${dir}/image.tar.gz`,
    COPPICE_BLOB_URL: `file://${storage}`,
  };
  const agents = await Promise.all(["one", "two"].map((name, index) => startAgent(name, index + 1, port, env)));
  const store = await openSqlite(join(dir, "coppice.db"));
  await migrate(store);
  const leads = [];
  const fleet = {
    agents,
    store,
    storage,
    port,
    keysDir: dir,
    /** A new lead, which need not have been heard. */
    async lead({ epoch = leads.length + 1, homeId = "home", confirmLead = async () => {} } = {}) {
      const machine = await openFleetMachine({
        db: store.db,
        bucket: directoryBucket(storage),
        blobKey,
        homeId,
        epoch,
        settings: {
          ...{ name: "small", namespace: "", keysDir: dir, port, leaseMs: 1000 * leaseSecs },
          ...{ cacheBytes: 2 ** 40, blobGraceMs: 3_600_000, ...settings },
        },
        log: { error() {} },
        confirmLead,
        cluster: {
          ...noCluster,
          agents: () => new Map(agents.map(({ name, front }) => [name, front])),
          reservations: () => new Map(),
        },
      });
      leads.push(machine);
      return machine;
    },
    async close() {
      for (const machine of leads) await machine.close();
      await Promise.all(agents.map((agent) => agent.close()));
      await store.close();
      rmSync(dir, { recursive: true });
    },
  };
  return fleet;
}
