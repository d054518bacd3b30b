import type { Terminal } from "@xterm/xterm";
import { detachCodes } from "../../../src/contract/gateway-terms.js";
import { lastingSocket } from "../lasting-socket.js";

export type Link = "connecting" | "attached" | "lost" | "taken" | "ended";

/** A browser's socket cannot hold a sender up, so output that xterm has not caught up with is dropped, oldest first. */
const backlogBytes = 4 * 1024 * 1024;
/** Well under the largest frame that the server takes. */
const frameBytes = 256 * 1024;

interface Wiring {
  workspace: string;
  id: string;
  /** Whether the server is known to have lost the shell. */
  isGone(): boolean;
  onLink(link: Link): void;
}

/** Joins xterm to a kept terminal, and again after each break. @returns the function that detaches. */
export function wire(terminal: Terminal, { workspace, id, isGone, onLink }: Wiring): () => void {
  let socket: WebSocket | undefined;
  let awaitsReplay = false;
  let replays = 0;
  const print = printer(terminal);

  const send = (frame: string | Uint8Array<ArrayBuffer>) => socket?.readyState === WebSocket.OPEN && socket.send(frame);
  const resize = () => send(JSON.stringify({ type: "resize", cols: terminal.cols, rows: terminal.rows }));
  function type(bytes: Uint8Array<ArrayBuffer>) {
    // xterm answers the questions in the replay, which no program is asking any more.
    if (replays > 0) return;
    for (let at = 0; at < bytes.length; at += frameBytes) send(bytes.subarray(at, at + frameBytes));
  }
  const listeners = [
    terminal.onData((text) => type(new TextEncoder().encode(text))),
    terminal.onBinary((text) => type(Uint8Array.from(text, (byte) => byte.charCodeAt(0)))),
    terminal.onResize(resize),
  ];

  const close = lastingSocket("/ws/terminal", {
    query: () => ({ workspace, terminal: id }),
    onOpen(opened) {
      socket = opened;
      awaitsReplay = true;
      resize();
    },
    onFrame(frame) {
      const data = typeof frame === "string" ? frame : new Uint8Array(frame);
      if (!awaitsReplay) return print.add(data);
      awaitsReplay = false;
      replays++;
      print.drop();
      // A reset, in its turn among what is still to be drawn.
      terminal.write("\x1bc");
      terminal.write(data, () => {
        replays--;
        if (socket?.readyState === WebSocket.OPEN) onLink("attached");
      });
    },
    onClose(code) {
      const link = code === detachCodes.taken ? "taken" : code === 1000 || isGone() ? "ended" : "lost";
      onLink(link);
      return link === "lost";
    },
  });
  return () => {
    close();
    print.drop();
    for (const listener of listeners) listener.dispose();
  };
}

function printer(terminal: Terminal) {
  let queue: (string | Uint8Array)[] = [];
  let queued = 0;
  let busy = false;
  function drop() {
    queue = [];
    queued = 0;
  }
  function flush() {
    busy = queue.length > 0;
    for (const data of queue) terminal.write(data);
    if (busy) terminal.write("", flush);
    drop();
  }
  function add(data: string | Uint8Array) {
    queue.push(data);
    queued += data.length;
    while (queued > backlogBytes) queued -= queue.shift()?.length ?? 0;
    if (!busy) flush();
  }
  return { add, drop };
}
