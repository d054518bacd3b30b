// Apart from the schemas, so that the CLI need not load zod.

export const networkModes = ["open", "allowlist", "none"] as const;

/** In a denial's reason, these words say which allowlist lacked the host. */
export const deniedBy = { ceiling: "by the server's network ceiling", policy: "by this workspace's network policy" };

export function describePolicy({
  mode,
  hosts,
  registries,
}: {
  mode: string;
  hosts: string[];
  registries: boolean;
}): string {
  if (mode !== "allowlist") return mode === "open" ? "open (the public internet)" : "none";
  return `allowlist (${[...(registries ? ["package registries"] : []), ...hosts].join(", ") || "empty"})`;
}

type List = { hosts: string[]; registries: boolean };

/** What an allowlist has that the next policy lacks, in words. Empty if that is nothing. */
export function droppedFrom(present: List, next: List): string {
  const kept = new Set(next.hosts.map((host) => host.toLowerCase()));
  const hosts = present.hosts.filter((host) => !kept.has(host));
  return [...(present.registries && !next.registries ? ["package registries"] : []), ...hosts].join(", ");
}
