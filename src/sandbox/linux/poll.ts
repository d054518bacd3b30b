import { setTimeout as sleep } from "node:timers/promises";

/** For changes in the kernel of which nothing tells us. Resolves to whether `done` came true in time. */
export async function poll(done: () => boolean, timeoutMs: number): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  for (let round = 0; !done(); round++) {
    if (performance.now() > deadline) return false;
    await sleep(Math.min(1 + round / 4, 25));
  }
  return true;
}
