import type { WebSocket } from "ws";
import { authorize } from "../../core/accounts/principal.js";
import { Feed } from "../../mcp/feed.js";
import { follow, followWorkspace, type Reader } from "./events.js";
import { closeCodes, type SocketCall, sent } from "./socket.js";

export async function serveEvents({ core, principal, listening, query, need, accept }: SocketCall): Promise<void> {
  if (query.has("workspace") && !query.has("session_id")) {
    const workspace = await core.workspaces.find(principal.accountId, need("workspace"));
    // Whoever has this may read each of the account's sessions already.
    authorize(principal, "session.manage", workspace);
    return relay(accept(), (reader) => followWorkspace(core, workspace, principal, reader));
  }
  const [id, token] = [need("session_id"), need("mcp_token")];
  if (!listening) {
    const socket = accept();
    socket?.send(JSON.stringify({ error: "daemon-unreachable", detail: "mcp server not bound" }));
    return socket?.close(closeCodes.failed);
  }
  const session = await core.sessions.byToken(token, id);
  await core.sessions.owned(principal, id);
  return relay(accept(), (reader) => follow(core, session, principal, reader));
}

async function relay(socket: WebSocket | undefined, start: (reader: Reader) => () => void): Promise<void> {
  if (!socket) return;
  const feed = new Feed<string>();
  const stop = start({ onEvent: (json) => feed.push(json), onEnd: () => feed.end() });
  socket.on("close", () => {
    stop();
    feed.end();
  });
  for await (const json of feed) await sent(socket, json);
  socket.close(closeCodes.done, "the session or its credential has ended");
}
