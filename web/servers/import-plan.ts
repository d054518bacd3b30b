import "./no-eval.js";
import { lossesOf } from "../../src/sdk/client-configs/lost-values.js";
import { readServers, type ServersRead } from "../../src/sdk/client-configs/read-servers.js";
import type { SavedServer } from "../../src/sdk/index.js";

const mostCharacters = 8_000_000;

export interface ImportPlan extends ServersRead {
  /** The variables that the config refers to, for which a browser has no environment. */
  wanted: string[];
  /** Those of `servers` whose names are taken. */
  clashes: string[];
  /** The stored values that each server loses by being replaced. */
  losses: { name: string; lost: string[] }[];
}

interface Pasted {
  text: string;
  values: Record<string, string>;
  saved: SavedServer[];
  ownUrls: string[];
  replace: boolean;
}

/** What importing a pasted config would do, or why it cannot be read. */
export function planImport({ text, values, saved, ownUrls, replace }: Pasted): ImportPlan | Error {
  if (text.length > mostCharacters)
    return new Error("It is over 8 MB. Paste only its servers, or use `coppice servers import`.");
  const wanted = new Set<string>();
  const variables = Object.fromEntries(Object.entries(values).filter(([, value]) => value));
  try {
    const read = readServers(text, { variables, ownUrls, onLookup: (name) => wanted.add(name) });
    const clashes = read.servers.map(({ name }) => name).filter((name) => saved.some((old) => old.name === name));
    const kept = replace ? [] : clashes;
    const detail = "A server of that name is saved already.";
    return {
      servers: read.servers.filter(({ name }) => !kept.includes(name)),
      skipped: [...read.skipped, ...kept.map((name) => ({ name, reason: "server_exists", detail }))],
      notes: read.notes,
      wanted: [...wanted],
      clashes,
      losses: replace ? lossesOf(read.servers, saved) : [],
    };
  } catch (error) {
    return error as Error;
  }
}
