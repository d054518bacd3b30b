export type Environment = Record<string, string | undefined>;

/** A client's setting: `COPPICE_<NAME>`, or else `REACHPAD_<NAME>`. An empty value counts as unset. */
export function setting(env: Environment, name: string): string | undefined {
  return env[`COPPICE_${name}`]?.trim() || env[`REACHPAD_${name}`]?.trim() || undefined;
}

/** Whether a URL's `hostname` can only mean this machine. */
export function isLoopback(hostname: string): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d{1,3}){3}$/.test(hostname);
}
