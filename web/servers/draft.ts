import { shellWords } from "../../src/contract/wording.js";
import type { SavedServer, ServerConfig, ServerEdit } from "../../src/sdk/index.js";
import { wordsOf } from "./command-line.js";

/** A variable or a header. The server never gives a `stored` one's value, so an empty `value` means "keep it". */
export interface Pair {
  id: number;
  name: string;
  value: string;
  stored: boolean;
}

/** A server, as its form holds it. */
export interface Draft {
  name: string;
  transport: ServerConfig["transport"];
  line: string;
  url: string;
  env: Pair[];
  headers: Pair[];
  seconds: string;
  access: SavedServer["access"];
}

export const lineOf = ({ command, args }: Pick<ServerConfig, "command" | "args">) =>
  command ? shellWords([command, ...(args ?? [])]) : "";

export function draftOf(saved?: SavedServer): Draft {
  const stored = (names: string[] = []) => names.map((name, id) => ({ id, name, value: "", stored: true }));
  return {
    name: saved?.name ?? "",
    transport: saved?.transport ?? "stdio",
    line: lineOf(saved ?? {}),
    url: saved?.url ?? "",
    env: stored(saved?.env_names),
    headers: stored(saved?.header_names),
    seconds: String((saved?.timeout_ms ?? 60_000) / 1000),
    access: saved?.access ?? "administrators",
  };
}

export function configOf({ name, transport, line, url, env, headers, seconds }: Draft): ServerConfig {
  const common = { name, transport, timeout_ms: Number(seconds) * 1000 };
  if (transport !== "stdio") return { ...common, url, headers: headersIn(headers) };
  const [command = "", ...args] = wordsOf(line);
  return { ...common, command, args, env: typedIn(env) };
}

/** Only what was changed, since the form has neither the stored values nor the hidden parts of a URL. */
export function changesOf(draft: Draft, saved: SavedServer): ServerEdit {
  const before = draftOf(saved);
  const { transport, timeout_ms, command, args, url, env, headers } = configOf(draft);
  const field = transport === "stdio" ? "line" : "url";
  const moved = draft[field] !== before[field];
  if (moved && before[field].includes("***") && draft[field].includes("***")) {
    throw new Error("`***` stands for a part that is hidden. Type that part again, or undo the change.");
  }
  const dropped = (list: "env" | "headers") =>
    Object.fromEntries(
      before[list]
        .filter(({ name }) => !draft[list].some((pair) => pair.stored && pair.name === name))
        .map(({ name }) => [name, null]),
    );
  const common = { transport, ...(draft.seconds !== before.seconds && { timeout_ms }) };
  return transport === "stdio"
    ? { ...common, ...(moved && { command, args }), env: { ...dropped("env"), ...env } }
    : { ...common, ...(moved && { url }), headers: { ...dropped("headers"), ...headers } };
}

/** A header's name means the same in any case, and the server trims its value. */
function headersIn(pairs: Pair[]): Record<string, string> {
  const headers = typedIn(
    pairs.map((pair) => ({ ...pair, value: pair.value.trim() })),
    (name) => name.toLowerCase(),
  );
  const empty = Object.keys(headers).find((name) => !headers[name]);
  if (empty) throw new Error(`${empty} has no value. Type one, or drop that header.`);
  return headers;
}

function typedIn(pairs: Pair[], keyOf = (name: string) => name): Record<string, string> {
  const names = pairs.map(({ name }) => name.trim());
  const twice = names.find((name, index) => name && names.map(keyOf).indexOf(keyOf(name)) !== index);
  if (twice) throw new Error(`${twice} is there twice. Remove one.`);
  const typed = pairs.filter(({ name, value, stored }) => value || (!stored && name.trim()));
  return Object.fromEntries(typed.map(({ name, value }) => [name.trim(), value]));
}
