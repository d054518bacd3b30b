import type { Destination } from "./destination.js";
import type { Upstream } from "./upstream.js";

/** A place that the host's npm or apt installs from. */
export interface Registry extends Destination {
  /** The package manager's own way there. Without one, the proxy variables decide. */
  via?: Upstream | "direct";
}

/** Removes `user:password@` from each URL in a text. A password may hold a bare `@`, so the last one counts. */
export function withoutUserInfo(text: string): string {
  return text.replace(/:\/\/[^\s/]*@/g, "://");
}
