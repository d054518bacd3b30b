import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { freePort, makeCertificate } from "../support/certificates.js";
import { ask, newDatabase } from "../support/databases.js";
import { eventually, freshHome } from "../support/server.js";

/** A fleet's API, with no cluster: replicas are a normal user's processes, and no workspace can start. */
export async function newFleet(postgresUrl, more) {
  const keysDir = mkdtempSync(join(tmpdir(), "coppice-keys-"));
  for (const side of ["api", "node"])
    renameSync(makeCertificate(keysDir, [`coppice-${side}`], side).cert, join(keysDir, `${side}.crt`));
  writeFileSync(join(keysDir, "fleet.key"), `a text of 32 characters or more, in ${keysDir}\n`);
  for (const name of ["", ...readdirSync(keysDir)]) chmodSync(join(keysDir, name), 0o755);
  const databaseUrl = await newDatabase(postgresUrl);
  const env = { COPPICE_FLEET: "test", COPPICE_FLEET_KEYS_DIR: keysDir, COPPICE_DATABASE_URL: databaseUrl, ...more };
  const [replicas, children] = [[], []];

  const fleet = {
    keysDir,
    databaseUrl,
    /** One that is not started yet. */
    async replica(own = {}) {
      const replica = await freshHome({
        as: "user",
        env: { ...env, COPPICE_FLEET_PORT: String(await freePort()), ...own },
      });
      const { spawn } = replica;
      replica.spawn = (args, env) => {
        const child = spawn(args, env);
        children.push(child);
        if (args[0] === "serve") replica.child = child;
        return child;
      };
      replicas.push(replica);
      return replica;
    },
    /** Resolves once it answers, by itself or through the lead. */
    async start(own = {}) {
      const replica = await fleet.replica(own);
      await replica.start();
      await replica.client.info();
      return replica;
    },
    row: async () => (await ask(databaseUrl, "select * from fleet_lead"))[0],
    leads: async (replica) => String((await fleet.row()).place?.port) === replica.env.COPPICE_FLEET_PORT,
    exitCodeOf: ({ child }) => eventually(() => child.exitCode ?? expect.unreachable("it still runs")),
    async close() {
      await Promise.all(children.map((child) => child.kill("SIGKILL") && once(child, "exit")));
      await Promise.all(replicas.map((replica) => replica.close()));
      rmSync(keysDir, { recursive: true });
    },
  };
  return fleet;
}
