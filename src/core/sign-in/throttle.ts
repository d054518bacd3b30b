import ipaddr from "ipaddr.js";
import { refusal } from "../../contract/errors.js";

const sourcesKept = 50_000;

/** Whom an address stands for. One subscriber has a whole /64 of IPv6. */
export function sourceOf(address: string): string {
  if (!ipaddr.isValid(address)) return address;
  const parsed = ipaddr.process(address);
  return parsed instanceof ipaddr.IPv6 ? parsed.parts.slice(0, 4).join(":") : parsed.toString();
}

/** Allows each source so many of something in a window, which opens at its first. */
export class Throttle {
  /** In the order in which they end. */
  private readonly windows = new Map<string, { count: number; until: number }>();

  constructor(
    private readonly what: string,
    private readonly most: number,
    private readonly windowMs: number,
  ) {}

  /** @throws the refusal, once there have been too many. */
  count(address: string): void {
    const now = Date.now();
    for (const [source, { until }] of this.windows) {
      if (until > now && this.windows.size <= sourcesKept) break;
      this.windows.delete(source);
    }
    const source = sourceOf(address);
    const window = this.windows.get(source) ?? { count: 0, until: now + this.windowMs };
    this.windows.set(source, window);
    if (++window.count <= this.most) return;
    throw refusal("rate_limited", {
      detail: `There were more than ${this.most} ${this.what} from this address in ${this.windowMs / 1000} s.`,
      retry_after_ms: window.until - now,
    });
  }
}
