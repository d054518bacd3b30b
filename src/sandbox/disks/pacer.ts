import { setImmediate as breathe } from "node:timers/promises";

/** Await the result at each step of a long run of synchronous calls, and the server goes on answering meanwhile. */
export function pacer(stepsAtOnce = 256): () => Promise<void> | undefined {
  let steps = 0;
  return () => (++steps % stepsAtOnce === 0 ? breathe() : undefined);
}
