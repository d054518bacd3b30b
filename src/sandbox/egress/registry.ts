import type { Destination } from "./destination.js";
import type { Upstream } from "./upstream.js";

/** A place that the host's npm or apt installs from. */
export interface Registry extends Destination {
  /** The package manager's own way there. Without one, the proxy variables decide. */
  via?: Upstream | "direct";
}

/** Where services take a token in the path: Gemfury, Cloudsmith, MyGet and packagecloud. */
const knownPlaces =
  /(:\/\/[\w.-]+\.fury\.io\/(?=[^\s/]+\/[^\s/])|:\/\/dl\.cloudsmith\.io\/(?!public\/|basic\/)|\.myget\.org\/F\/[^\s/]+\/auth\/|:\/\/packagecloud\.io\/priv\/)[^\s/]+/gi;

/** Too random to be a name that someone chose. A UUID is not, since Azure names projects by them. */
function isKeyLike(segment: string): boolean {
  if (/^[\da-f]{32,}$/i.test(segment)) return true;
  const isMixed = /^[\w-]{20,}$/.test(segment) && [/[A-Z]/, /[a-z]/, /\d/].every((kind) => kind.test(segment));
  return isMixed && (segment.match(/\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]/g) ?? []).length >= 6;
}

/**
 * Removes `user:password@` from each URL in a text, and a token from its path. A password may hold a bare `@`, so the
 * last one counts.
 */
export function withoutCredentials(text: string): string {
  const cleanPath = (path: string) => path.replace(/[^/]+/g, (segment) => (isKeyLike(segment) ? "REDACTED" : segment));
  return text
    .replace(/:\/\/[^\s/]*@/g, "://")
    .replace(knownPlaces, "$1REDACTED")
    .replace(/(:\/\/[^\s/]+)(\/[^\s"']*)/g, (_, host, path) => host + cleanPath(path));
}
