import { openSocket } from "../server/client.js";

interface Handlers {
  /** Asked again at each attempt. */
  query(): Record<string, string>;
  onOpen(socket: WebSocket): void;
  onFrame(data: string | ArrayBuffer): void;
  /** `code` is 1006 when the server was not reached. Returns whether to connect again. */
  onClose(code: number): boolean;
}

/** A socket of the gateway that connects again. @returns the function that closes it for good. */
export function lastingSocket(path: string, { query, onOpen, onFrame, onClose }: Handlers): () => void {
  const stopped = new AbortController();
  const { signal } = stopped;
  let socket: WebSocket | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let failures = 0;

  function closed(code: number) {
    if (onClose(code)) timer = setTimeout(connect, Math.min(500 * 2 ** failures++, 4000));
  }

  async function connect() {
    const made = await openSocket(path, query()).catch(() => undefined);
    if (signal.aborted) return made?.close();
    if (!made) return closed(1006);
    socket = made;
    made.binaryType = "arraybuffer";
    const opened = () => {
      failures = 0;
      onOpen(made);
    };
    made.addEventListener("open", opened, { signal });
    made.addEventListener("message", ({ data }) => onFrame(data), { signal });
    made.addEventListener("close", ({ code }) => closed(code), { signal });
  }

  void connect();
  return () => {
    stopped.abort();
    clearTimeout(timer);
    socket?.close();
  };
}
