import type { ServerConfig } from "../../contract/external.js";
import { ConfigProblem } from "../../contract/jsonc.js";
import { readFields } from "./entry-fields.js";
import { type FoundEntry, findEntries } from "./find-entries.js";
import { isAt, runsCoppice } from "./itself.js";
import { toServerConfig } from "./server-config.js";
import { parseJson, parseToml, type Table, valueAt } from "./syntax.js";
import { toolFilterOf } from "./tool-rules.js";
import { References, type Variables, Withheld } from "./variables.js";

export interface Skipped {
  name: string;
  /** `disabled`, `loop`, `duplicate`, `invalid`, `withheld`, or the code with which saving it failed. */
  reason: string;
  detail: string;
}

export interface ServersRead {
  servers: ServerConfig[];
  skipped: Skipped[];
  /** Where a server differs from its entry. */
  notes: { name: string; detail: string }[];
}

interface Surroundings {
  variables?: Variables;
  /** The addresses of the Coppice that the servers are for. */
  ownUrls?: string[];
  /** Hears of each variable that an entry refers to, set or not. */
  onLookup?: (name: string) => void;
  /** Whether the file may have this one of `variables`. Default: all. */
  mayUse?: (name: string) => boolean;
  /** The client's other files that hold for the servers of a project, or for the file's own. */
  settingsOf?: (project: string | undefined) => Table[];
}

/**
 * The servers in any client's config. It and its imports use nothing of Node, so that a browser can run it.
 * @throws ConfigProblem for a text that cannot be parsed, or that declares no server.
 */
export function readServers(text: string, surroundings: Surroundings = {}): ServersRead {
  const { variables = {}, ownUrls = [], onLookup, mayUse, settingsOf } = surroundings;
  const isJson = /^\s*([{/]|\[\s*\{|"[^"\n]*"\s*:)/.test(text);
  if (!isJson && /^\s*[^\s\w#["']/.test(text)) throw new ConfigProblem("It starts as neither JSON nor TOML does.");
  const document = isJson ? parseJson(text, true) : parseToml(text);
  const entries = findEntries(document);
  if (!entries.length) {
    throw new ConfigProblem("It has no server under mcpServers, servers, mcp or mcp_servers, nor at its top level.");
  }

  const result: ServersRead = { servers: [], skipped: [], notes: [] };
  const taken = new Map<string, string>();
  const declaredNames = new Set(entries.map(({ name }) => name));

  function read({ name, fields, project, switchedOff }: FoundEntry): Omit<Skipped, "name"> | undefined {
    const settings = [document, ...(settingsOf?.(project) ?? [])];
    const isRejected = settings.some((each) => [each.disabledMcpjsonServers].flat().includes(name));
    if (switchedOff || isRejected || valueAt(fields, ["disabled"]) === true || valueAt(fields, ["enabled"]) === false) {
      return { reason: "disabled", detail: "The file disables it." };
    }
    const notes = new Set(project ? [`It comes from the project ${project}.`] : []);
    const note = (detail: string) => void notes.add(detail);
    const references = new References(variables, note, onLookup, mayUse);
    // Codex has no references inside its strings.
    const expand = (value: string, field: string) => (isJson ? references.expand(value, field) : value);
    const known = readFields(fields, note);
    const config = toServerConfig(name, known, { references, expand, note });
    const filter = toolFilterOf(name, known, settings);
    if (filter) config.tool_filter = filter;
    if (filter?.include) note(`Only these tools are on: ${filter.include.join(", ") || "none"}.`);
    if (filter?.exclude) note(`These tools stay off: ${filter.exclude.join(", ")}.`);

    const words = [config.command ?? config.url ?? "", ...(config.args ?? [])];
    if (runsCoppice(words) || words.some((word) => isAt(word, ownUrls))) {
      return { reason: "loop", detail: "It is Coppice itself." };
    }
    const content = JSON.stringify(config);
    for (let n = 2; taken.has(config.name) || (config.name !== name && declaredNames.has(config.name)); n++) {
      if (taken.get(config.name) === content) return { reason: "duplicate", detail: "It repeats an earlier entry." };
      config.name = `${name}-${n}`;
    }
    if (config.name !== name) note(`The file calls it ${name}.`);
    taken.set(config.name, content);
    result.servers.push(config);
    for (const detail of notes) result.notes.push({ name: config.name, detail });
    return undefined;
  }

  for (const entry of entries) {
    try {
      const skip = read(entry);
      if (skip) result.skipped.push({ name: entry.name, ...skip });
    } catch (error) {
      if (!(error instanceof ConfigProblem)) throw error;
      result.skipped.push({
        name: entry.name,
        reason: error instanceof Withheld ? "withheld" : "invalid",
        detail: error.message,
      });
    }
  }
  return result;
}
