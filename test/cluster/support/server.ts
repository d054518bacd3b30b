// Takes the place of test/support/server.ts, so that a test of one machine runs against the fleet.
import { expect } from "vitest";
import { freshHome } from "../../support/server.js";
import { connectOwner, deletePods, logOf, pods, restore, settled, standingAllowList, upgrade } from "./fleet.js";

export { eventually, inMode, sh } from "../../support/server.js";

export async function deleteAllWorkspaces(client) {
  for (const { name } of await client.list()) await client.workspace(name).delete();
}

/** The fleet, with no workspaces, and a home for the clients that use it. `as` is the user who runs those. */
export async function startServer({ as = undefined, env = {} } = {}) {
  const { COPPICE_EGRESS_ALLOW: allow, ...others } = env;
  const changes = standingAllowList.includes(allow) ? others : env;
  // Kubernetes waits twice as long before each further restart.
  await deletePods((await pods()).filter(({ restarts }) => restarts > 1));
  await restore();
  if (Object.keys(changes).length > 0) await upgrade({ env: changes }, { atOnce: true });
  const { url, token, client } = await connectOwner();
  await deleteAllWorkspaces(client);
  const local = await freshHome({ as, env: { COPPICE_ENDPOINT: url, COPPICE_OPERATOR_TOKEN: token } });
  const { dir, command, spawn, cli } = local;
  return {
    ...{ url, token, client, dir, env: local.env, command, spawn, cli },
    /** Ends every replica. Kubernetes makes new ones, which `start` waits for. */
    async kill(signal) {
      expect(signal, "the signal that Kubernetes sends").toBe("SIGTERM");
      await deletePods(await pods("api"));
    },
    start: () => settled(),
    async close() {
      await local.close();
      await deleteAllWorkspaces(client);
      for (const pod of [...(await pods("api")), ...(await pods("agent"))])
        expect(await logOf(pod)).not.toMatch(/"msg":"(uncaught|internal_error)"/);
    },
  };
}
