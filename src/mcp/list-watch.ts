import { setTimeout as sleep } from "node:timers/promises";
import type { ExternalTools } from "../contract/external.js";

/** Quick at first: a server that this process has just started is still connecting to its external servers. */
const delayMs = (round: number) => Math.min(500 * (round + 1), 15_000);

/** Calls `onChange` whenever the external tools differ from those last seen. It keeps no process alive. */
export async function watchTools(
  external: ExternalTools,
  listed: object[],
  onChange: () => Promise<void>,
): Promise<void> {
  let seen = JSON.stringify(listed);
  for (let round = 0; ; round++) {
    await sleep(delayMs(round), undefined, { ref: false });
    // While the server is away, the client's list is as good as any.
    const now = await external.list().then(JSON.stringify, () => seen);
    if (now !== seen) await onChange().catch(() => {});
    seen = now;
  }
}
