import type { SavedServer, ServerConfig } from "../../contract/external.js";

/**
 * The stored variables and headers that saved servers lose when `configs` take their places, since those lack them or
 * leave them empty. Nobody can read a stored value back, so say this first.
 */
export function lossesOf(configs: ServerConfig[], saved: SavedServer[]): { name: string; lost: string[] }[] {
  return configs.flatMap((config) => {
    const old = saved.find(({ name }) => name === config.name);
    const lost = old ? lostValues(old, config) : [];
    return lost.length > 0 ? { name: config.name, lost } : [];
  });
}

function lostValues(saved: SavedServer, next: Pick<ServerConfig, "env" | "headers">): string[] {
  const filled = (values: ServerConfig["env"]) =>
    Object.entries(values ?? {}).flatMap(([name, value]) => (value.trim() ? name : []));
  const [variables, headers] = [filled(next.env), filled(next.headers).map((name) => name.toLowerCase())];
  return [
    ...saved.env_names.filter((name) => !variables.includes(name)),
    ...saved.header_names.filter((name) => !headers.includes(name.toLowerCase())),
  ];
}

/** The stored values that `transport` has no use for, and that a change to it would therefore forget. */
export function lostByTransport(saved: SavedServer, transport: string): string[] {
  if (transport !== "stdio") return saved.env_names;
  return [...(saved.url?.includes("***") ? ["URL"] : []), ...saved.header_names];
}
