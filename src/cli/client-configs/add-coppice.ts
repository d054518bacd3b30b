import { isDeepStrictEqual } from "node:util";
import { ConfigProblem } from "../../contract/jsonc.js";
import { isServer } from "../../sdk/client-configs/find-entries.js";
import { runsCoppice } from "../../sdk/client-configs/itself.js";
import { isTable, parseJson, parseToml, valueAt, withValue } from "../../sdk/client-configs/syntax.js";
import type { AgentClient } from "./clients.js";
import { setInJson } from "./edit-json.js";
import { setInToml } from "./edit-toml.js";

export interface Launch {
  command: string;
  args: string[];
  home: string;
  homeIsDefault: boolean;
}

const syntaxes = { json: { parse: parseJson, set: setInJson }, toml: { parse: parseToml, set: setInToml } };

/** A client's config with Coppice in it. Of an entry that is there already, only the paths change. */
export function addCoppice(text: string, client: AgentClient, { command, args, home, homeIsDefault }: Launch) {
  const { parse, set } = syntaxes[client.syntax];
  const document = parse(text);
  const isMap = (map: unknown) => isTable(map) && !isServer(map);
  const maps = client.maps.filter((path) => isMap(valueAt(document, path)));
  const map = maps.find((path) => valueAt(document, [...path, "coppice"])) ?? maps[0] ?? client.maps.at(-1) ?? [];
  const path = [...map, "coppice"];
  const present = valueAt(document, path);
  if (present !== undefined && !(isTable(present) && runsCoppice([present.command, present.args].flat()))) {
    throw new ConfigProblem(`Its ${path.join(".")} does not run \`coppice mcp\`, and would be lost.`);
  }

  const launch = client.launch(command, args);
  const homePath = [...path, client.envField, "COPPICE_HOME"];
  const namesHome = !homeIsDefault || valueAt(document, homePath) !== undefined;
  const fresh = { ...launch, ...(namesHome && { [client.envField]: { COPPICE_HOME: home } }), ...client.extras };
  const changes: [string[], unknown][] = present
    ? Object.entries(launch).map(([key, value]) => [[...path, key], value])
    : [[path, fresh]];
  if (present && namesHome) changes.push([homePath, home]);

  const eol = text.includes("\r\n") ? "\r\n" : "\n";
  let [edited, expected]: [string, unknown] = [text, document];
  for (const [at, value] of changes.filter(([at, value]) => !isDeepStrictEqual(valueAt(document, at), value))) {
    edited = set(edited, at, value, eol);
    expected = withValue(expected, at, value);
    if (!readsAs(() => parse(edited), expected)) {
      throw new ConfigProblem(`The way that it declares ${map.join(".")} cannot be edited safely.`);
    }
  }
  const disabled = valueAt(present, ["enabled"]) === false || valueAt(present, ["disabled"]) === true;
  const change = edited === text ? "unchanged" : present ? "updated" : "added";
  return { text: edited, change, disabled } as const;
}

function readsAs(parse: () => unknown, expected: unknown): boolean {
  try {
    // Parsed tables have no prototype, and their clones do.
    return isDeepStrictEqual(structuredClone(parse()), structuredClone(expected));
  } catch {
    return false;
  }
}
