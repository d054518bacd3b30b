import type { Socket } from "node:net";

const REQUEST_LINE = /^[A-Z-]+ (\S+ HTTP\/\d|\/\S*$)/;

/** Waits until one of the sockets has something to read, or ends, and gives its bytes, which stay unread. */
export function firstWords(sockets: Socket[], patienceMs?: number): Promise<{ from?: Socket; bytes: Buffer }> {
  return new Promise((resolve) => {
    const finish = (from?: Socket, bytes: Buffer = Buffer.alloc(0)) => {
      clearTimeout(timer);
      for (const stop of stops) stop();
      if (bytes.length > 0) from?.pause().unshift(bytes);
      resolve({ from, bytes });
    };
    const timer = patienceMs === undefined ? undefined : setTimeout(finish, patienceMs);
    const stops = sockets.map((socket) => {
      const heard = (bytes: Buffer) => finish(socket, bytes);
      const ended = () => finish(socket);
      socket.on("data", heard).on("end", ended).on("close", ended).resume();
      return () => socket.pause().off("data", heard).off("end", ended).off("close", ended);
    });
    const over = sockets.find((socket) => socket.destroyed || socket.readableEnded);
    if (over) finish(over);
  });
}

export function isHttpRequest(bytes: Buffer): boolean {
  return REQUEST_LINE.test(bytes.toString("latin1"));
}

/** By the type and the major version of a record, as far as they have come. */
export function isTlsHandshake([type, version = 3]: Buffer): boolean {
  return type === 0x16 && version === 3;
}
