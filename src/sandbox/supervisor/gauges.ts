import { existsSync, readFileSync } from "node:fs";
import type { Outcome } from "../../contract/jobs.js";
import type { Gauge } from "./protocol.js";

function read(file: string): string {
  try {
    return existsSync(file) ? readFileSync(file, "utf8") : "";
  } catch {
    // The cgroup went with its guest.
    return "";
  }
}

const strikes = ({ events, line }: Gauge) => Number(new RegExp(`^${line} (\\d+)`, "m").exec(read(events))?.[1] ?? 0);

/** The function that this returns gives the limits which the guest has run into since. */
export function watchGauges(gauges: Gauge[] = []): () => Outcome["exceeded"] {
  const before = gauges.map(strikes);
  return () => {
    const struck = gauges
      .filter((gauge, index) => strikes(gauge) > (before[index] ?? 0))
      .map(({ resource, limit }) => [resource, Number.parseInt(read(limit), 10)] as const)
      // With no limit of its own, which reads as "max" or as 2^63, it was the machine that ran short.
      .filter(([, limit]) => Number.isSafeInteger(limit));
    return struck.length > 0 ? Object.fromEntries(struck) : undefined;
  };
}
