import { z } from "zod";
import { ConfigProblem } from "../../contract/jsonc.js";
import { isTable } from "./syntax.js";

const word = z.union([z.string(), z.number(), z.bigint(), z.boolean()], "expected text").transform(String);
const words = z.array(word, "expected a list");
const wordsByName = z
  .record(z.string(), word.nullable(), "expected names with values")
  .transform((values) => Object.entries(values).filter((pair): pair is [string, string] => pair[1] !== null));
const digits = z.string().regex(/^\d+(\.\d+)?(e\+?\d+)?$/i, "expected a number");
const amount = z.union([z.number().nonnegative(), digits.transform(Number)], "expected a number");

const toolNames = z.union([z.string().transform((text) => text.split(",")), words], "expected a list of tools");

/** All that Coppice takes from an entry, under every client's name for it. */
const Fields = z
  .object({
    type: z.string(),
    transport: z.string(),
    enabled: z.boolean(),
    disabled: z.boolean(),
    command: z.union([z.string().transform((program) => [program]), words], "expected text, or a list"),
    args: words,
    env: wordsByName,
    environment: wordsByName,
    env_vars: z.array(z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)])),
    url: z.string(),
    httpUrl: z.string(),
    serverUrl: z.string(),
    headers: wordsByName,
    http_headers: wordsByName,
    env_http_headers: wordsByName,
    bearer_token_env_var: z.string(),
    timeout: z.union(
      [amount, z.object({ execution: amount.optional() }).transform(({ execution }) => execution)],
      "expected milliseconds",
    ),
    timeout_ms: amount,
    tool_timeout_sec: amount,
    includeTools: toolNames,
    excludeTools: toolNames,
    include_tools: toolNames,
    exclude_tools: toolNames,
    enabledTools: toolNames,
    disabledTools: toolNames,
    enabled_tools: toolNames,
    disabled_tools: toolNames,
    tools: z.union([toolNames, z.record(z.string(), z.unknown())], "expected a list of tools"),
    sandboxEnabled: z.literal(false, "Coppice would run it unconfined. If you trust it so far, remove this field"),
  })
  .partial();
export type Fields = z.infer<typeof Fields>;

const consequences: [RegExp, string][] = [
  [/^cwd$/, "the server does not start in that folder, so its paths must be absolute"],
  [/^envFile$/, "the server gets none of that file's variables, so put them in env"],
  [/^(oauth|auth|authProviderType|scopes|headersHelper)$/, "Coppice does not sign in, and sends only fixed headers"],
];

/** Checks an entry, and notes each field that Coppice cannot honour. Null counts as left out. */
export function readFields(entry: unknown, note: (text: string) => void): Fields {
  if (!isTable(entry)) throw new ConfigProblem("It is not an object with a command or a url.");
  const given = Object.entries(entry).filter(([, value]) => value !== null);
  const { data, error } = Fields.safeParse(Object.fromEntries(given));
  if (error)
    throw new ConfigProblem(error.issues.map(({ path, message }) => `${path.join(".")}: ${message}.`).join(" "));

  for (const [name] of given.filter(([name]) => !Object.hasOwn(Fields.shape, name))) {
    // Leaving out a list of tools would turn on what the user has turned off.
    if (/^(include|exclude|enable|disable|block|den[iy])[a-z]*[-_]?tools$/i.test(name))
      throw new ConfigProblem(`${name} is not known. Call it includeTools or excludeTools.`);
    const consequence = consequences.find(([pattern]) => pattern.test(name))?.[1];
    note(`${name} is left out${consequence ? `: ${consequence}` : ""}.`);
  }
  return data;
}
