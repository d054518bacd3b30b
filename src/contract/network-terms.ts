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
