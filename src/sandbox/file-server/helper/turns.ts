// A signal's listener runs between two turns of the event loop. So what an operation does without yielding is never
// interrupted by a hold or an end, and only the kernel's alarm can cut it short.
import { fstat, readSync, write } from "node:fs";
import { bind } from "../../linux/libc.js";
import { fds, signals } from "../protocol.js";

const alarm = bind<[number]>("alarm", ["uint"]);

/** `process.exit` would wait for the thread pool, which a guest can block. */
export function exit(): void {
  process.kill(process.pid, "SIGKILL");
}

/** `onEnd` is called one turn before the process ends. */
export function watchTurns(stallSeconds: number, onEnd: () => void): void {
  // SIGALRM kills. It is put off for as long as both the event loop and the thread pool move, with or without a server.
  let isPoolMoving = true;
  const beat = () => {
    if (!isPoolMoving) return;
    alarm(stallSeconds);
    isPoolMoving = false;
    fstat(fds.hold, () => (isPoolMoving = true));
  };
  beat();
  setInterval(beat, 500);

  process.on(signals.hold, () => {
    alarm(0);
    // The pool has one thread, so this is written once all that was asked of it before is done.
    write(fds.hold, "h", () => {});
    try {
      if (readSync(fds.hold, Buffer.alloc(1)) === 0) exit();
    } catch {
      // The server died with that byte unread.
      exit();
    }
    alarm(stallSeconds);
  });

  // A guest can send the last three, once an operation has opened one of its terminals.
  for (const signal of [signals.end, "SIGHUP", "SIGINT", "SIGQUIT"]) {
    process.on(signal, () => {
      onEnd();
      setImmediate(exit);
    });
  }
}
