import { isTable, type Table, valueAt } from "./syntax.js";

export interface FoundEntry {
  name: string;
  fields: unknown;
  /** The folder of the Claude Code project that it belongs to. */
  project?: string;
  /** Whether a list outside the entry switches it off. */
  switchedOff: boolean;
}

const maps = [
  ["mcpServers"], // Claude, Cursor, Gemini
  ["mcp_servers"], // Codex
  ["servers"], // VS Code's mcp.json
  ["mcp", "servers"], // VS Code's settings.json, OpenCode 2
  ["mcp.servers"], // VS Code's settings.json, with a flat key
];

export function isServer(value: unknown): value is Table {
  const says = (field: unknown) => typeof field === "string" || Array.isArray(field);
  return isTable(value) && [value.command, value.url, value.httpUrl, value.serverUrl].some(says);
}

/** Every server that a client's config declares, in the file's order, with those of projects last. */
export function findEntries(document: Table): FoundEntry[] {
  const declared = maps.map((path) => valueAt(document, path)).filter((map) => isTable(map) && !isServer(map));
  // OpenCode 1 keeps its servers directly under `mcp`, where others keep settings.
  const openCode = entriesOf(document.mcp).filter(
    ([name, fields]) => isServer(fields) || (isTable(fields) && name !== "servers" && name !== "timeout"),
  );
  const own = [...declared.flatMap(entriesOf), ...openCode];
  const { allowed, excluded } = isTable(document.mcp) ? document.mcp : ({} as Table);
  const geminiBars = (name: string) => lists(excluded, name) || (Array.isArray(allowed) && !lists(allowed, name));

  const found = [
    ...own.map(([name, fields]) => ({ name, fields, switchedOff: geminiBars(name) })),
    ...entriesOf(document.projects).flatMap(([project, settings]) =>
      entriesOf(valueAt(settings, ["mcpServers"])).map(([name, fields]) => ({
        name,
        fields,
        project,
        switchedOff: lists(valueAt(settings, ["disabledMcpServers"]), name),
      })),
    ),
  ];
  if (found.length || declared.length) return found;

  // A bare map is mostly servers. Other files, such as package.json, have a `url` here and there too.
  const bare = entriesOf(document).filter(([name]) => name !== "$schema");
  if (bare.filter(([, fields]) => isServer(fields)).length * 2 < bare.length) return [];
  return bare.map(([name, fields]) => ({ name, fields, switchedOff: false }));
}

const entriesOf = (map: unknown) => (isTable(map) ? Object.entries(map) : []);
const lists = (list: unknown, name: string) => Array.isArray(list) && list.includes(name);
