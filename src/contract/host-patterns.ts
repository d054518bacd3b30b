// Apart from the schema, so that the dashboard need not load zod.

const label = "[a-z0-9_]([a-z0-9_-]{0,62})";
const form = new RegExp(`^(?<host>(\\*\\.)?${label}(\\.${label})*|\\[[0-9a-f:.]+\\])(:(?<port>[1-9]\\d{0,4}))?$`);

/** The host is spelled as the URL parser does, which has one way to write each address, and has no brackets. */
export function parseHostPattern(text: string): { host: string; port: number | undefined } | undefined {
  const { host, port } = form.exec(text)?.groups ?? {};
  const below = host?.startsWith("*.") ? "*." : "";
  const url = `http://${host?.slice(below.length)}`;
  if (!host || Number(port) > 65535 || !URL.canParse(url)) return undefined;
  return { host: below + new URL(url).hostname.replace(/^\[|\]$/g, ""), port: port ? Number(port) : undefined };
}

/** Whether a parsed pattern's host covers this name or address. */
export function coversHost(pattern: string, host: string): boolean {
  return pattern.startsWith("*.") ? host.endsWith(pattern.slice(1)) : pattern === host;
}
