import { Feed } from "../../mcp/feed.js";
import { follow } from "./events.js";
import { closeCodes, type SocketCall, sent } from "./socket.js";

export async function serveEvents({ core, principal, listening, need, accept }: SocketCall): Promise<void> {
  const [id, token] = [need("session_id"), need("mcp_token")];
  if (!listening) {
    const socket = accept();
    socket?.send(JSON.stringify({ error: "daemon-unreachable", detail: "mcp server not bound" }));
    return socket?.close(closeCodes.failed);
  }
  const session = await core.sessions.byToken(token, id);
  await core.sessions.owned(principal, id);
  const socket = accept();
  if (!socket) return;
  const feed = new Feed<string>();
  const stop = follow(core, session, principal, { onEvent: (json) => feed.push(json), onEnd: () => feed.end() });
  socket.on("close", () => {
    stop();
    feed.end();
  });
  for await (const json of feed) await sent(socket, json);
  socket.close(closeCodes.done, "the session or its credential has ended");
}
