import { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";

const closeCodes = { whole: 1000, broken: 1011 };

/**
 * Carries a TCP connection over a WebSocket; both ends of a forward run this. Binary frames are its bytes, and the
 * text "end" ends one direction. Each side reads only as fast as the other takes.
 *
 * A side whose connection has closed in good order says "done", and the later of the two closes the WebSocket. Were it
 * the earlier, ws would give a slow reader only 30 s for what is still on its way.
 */
export function tunnel(socket: WebSocket, connection: Duplex): void {
  connection.allowHalfOpen = true;
  const send = () => {
    connection.on("data", (data) => {
      connection.pause();
      socket.send(data, () => connection.resume());
    });
    connection.on("end", () => socket.send("end"));
    connection.resume();
  };
  if (socket.readyState === socket.OPEN) send();
  else socket.once("open", send);

  let peerIsDone = false;
  socket.on("message", (data: Buffer, binary) => {
    if (binary) {
      if (connection.writable && !connection.write(data)) socket.pause();
    } else if (String(data) === "end") {
      connection.end();
      // No "drain" follows an end.
      socket.resume();
    } else if (String(data) === "done") {
      peerIsDone = true;
      if (connection.closed) socket.close(closeCodes.whole);
    }
  });
  connection.on("drain", () => socket.resume());
  connection.on("error", () => {});
  connection.on("close", () => {
    socket.resume();
    if (!connection.readableEnded || !connection.writableFinished) socket.close(closeCodes.broken);
    else if (peerIsDone) socket.close(closeCodes.whole);
    else socket.send("done");
  });
  socket.on("close", (code) => {
    if (code === closeCodes.whole) connection.end(() => connection.destroy());
    else cut(connection);
  });
}

/** Closes so that the peer sees a failure, and does not take a part for the whole. */
export function cut(connection: Duplex): void {
  // libuv will not reset a socket while a shutdown is under way.
  if (connection instanceof Socket && connection.writable) connection.resetAndDestroy();
  else connection.destroy();
}
