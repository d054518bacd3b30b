import type { Log } from "./log.js";

/** Does each chore over and over, never twice at once, until the function that this returns is called. */
export function doChores(log: Log, chores: { everyMs: number; work: () => Promise<unknown> }[]): () => void {
  const timers = chores.map(({ everyMs, work }) => {
    let busy = false;
    return setInterval(async () => {
      if (busy) return;
      busy = true;
      await work().catch((err) => log.error({ err }, "a background task failed"));
      busy = false;
    }, everyMs);
  });
  return () => timers.forEach(clearInterval);
}
