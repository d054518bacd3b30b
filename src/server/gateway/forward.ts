import { z } from "zod";
import { Port } from "../../contract/links.js";
import { authorize } from "../../core/accounts/principal.js";
import { requireLive } from "../../core/workspaces/rows.js";
import { cut, tunnel } from "../../sdk/tunnel.js";
import { parseInput } from "../api/input.js";
import { closeCodes, type SocketCall } from "./socket.js";

const Target = z.object({ port: Port });

/**
 * One TCP connection to a port of a workspace. With `standby`, none: that socket stands for a client's listening port,
 * to be refused early, keep the workspace from idling, and hear of a revocation.
 */
export async function serveForward({ core, principal, address, query, need, accept }: SocketCall): Promise<void> {
  const workspace = await core.workspaces.find(principal.accountId, need("workspace"));
  const deed = { principal, address, action: "workspaces.forward", workspace };
  const standby = query.has("standby");
  const port = await core.audit.checking(deed, () => {
    authorize(principal, "workspace.exec", workspace);
    const { port } = parseInput(Target, { port: Number(need("port")) });
    core.ports.requireDiallable(port);
    requireLive(workspace);
    return port;
  });
  await core.audit.record({ ...deed, detail: { port, standby } });

  const connection = standby ? undefined : await core.ports.dial(workspace.id, port);
  const socket = accept();
  if (!socket) return void connection?.destroy();
  const release = core.activity.hold(workspace.id);
  const unwatch = core.credentials.whenOver(principal, () => {
    socket.close(closeCodes.revoked, "the credential was revoked, or has expired");
    if (connection) cut(connection);
  });
  (connection ?? socket).once("close", () => {
    release();
    unwatch();
  });
  if (connection) tunnel(socket, connection);
}
