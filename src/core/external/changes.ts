import { refusal } from "../../contract/errors.js";
import type { ServerEdit } from "../../contract/external.js";
import { type Config, parseConfig } from "./config.js";
import { shownLine } from "./rows.js";

const longestName = 128;

/** @throws the refusal. A saved server's name must also fit on a line and in a URL's path. */
export function configToSave(fields: object): Config {
  try {
    const config = parseConfig(fields);
    if (config.name.length > longestName || /[\p{Cc}\p{Cs}]|^\.\.?$/u.test(config.name)) {
      throw new Error(`name must be one line of up to ${longestName} characters, and more than dots`);
    }
    return config;
  } catch (error) {
    throw refusal("invalid_server", { detail: `${(error as Error).message}.` });
  }
}

export function edited(config: Config, { env = {}, headers = {}, ...fields }: ServerEdit): Config {
  const next = configToSave({
    ...config,
    ...fields,
    ...unmasked(config, fields),
    env: patched(config.env, env, (name) => name),
    headers: patched(config.headers, headers, (name) => name.toLowerCase()),
  });
  const unused = next.transport === "stdio" ? { url: fields.url, headers } : { command: fields.command, env };
  const [stray] = Object.entries(unused).find(([, value]) => Object.keys(value ?? {}).length > 0) ?? [];
  if (stray) throw refusal("invalid_server", { detail: `The ${next.transport} transport has no use for ${stray}.` });
  return next;
}

/** A form sends back the words that it was shown. Each that has `***` in it still means the saved one. */
function unmasked(config: Config, { command, args }: Pick<ServerEdit, "command" | "args">) {
  const shown = shownLine(config);
  const hiddenWords = config.args
    .map((word, at) => ({ word, shown: shown.args[at] }))
    .filter((each) => each.word !== each.shown);
  const saved = (given: string) => {
    const at = hiddenWords.findIndex((each) => each.shown === given);
    return at < 0 ? given : hiddenWords.splice(at, 1)[0]?.word;
  };
  return {
    ...(command && command === shown.command && { command: config.command }),
    ...(args && { args: args.map(saved) }),
  };
}

function patched(values: object, changes: Record<string, string | null>, keyOf: (name: string) => string) {
  const changed = new Set(Object.keys(changes).map(keyOf));
  const kept = Object.entries(values).filter(([name]) => !changed.has(keyOf(name)));
  return Object.fromEntries([...kept, ...Object.entries(changes).filter(([, value]) => value !== null)]);
}
