import { Option } from "commander";
import type { Access, ServerEdit, ToolFilter } from "../../contract/external.js";
import type { Environment } from "../../contract/settings.js";
import { repeated, timeoutMs } from "../arguments.js";
import type { Subcommand } from "../command.js";
import { exitCodes, Failure } from "../failure.js";

export interface ServerOptions {
  transport?: string;
  env?: string[];
  header?: string[];
  dropEnv?: Record<string, null>;
  dropHeader?: Record<string, null>;
  timeout?: number;
  access?: Access;
  replace?: boolean;
  onlyTools?: string[];
  exceptTools?: string[];
  allTools?: boolean;
}

export function usage(detail: string, command = "add"): Failure {
  const failure = new Failure("invalid_usage", detail, `See \`coppice servers ${command} --help\`.`);
  return Object.assign(failure, { exitCode: exitCodes.usage });
}

export function withTarget(command: Subcommand): Subcommand {
  const transport = new Option(
    "--transport <kind>",
    "by default stdio for a command, sse for a URL that ends in /sse, else http",
  );
  // Variables and headers are taken apart later: the parser would quote a mistyped secret in its error.
  return command
    .argument("<name>", "the server")
    .argument("[target...]", "its URL, or `--` and its command")
    .addOption(transport.choices(["stdio", "http", "sse"]))
    .option("-e, --env <NAME[=VALUE]>", "a variable for the command; a bare NAME takes this shell's value", repeated)
    .option("-H, --header <'NAME: VALUE'>", "a header for the URL; may be repeated, as may --env", repeated)
    .option("--timeout <time>", "for each tool call, such as 90s or 10m (default: 60s)", timeoutMs);
}

export function withAccess(command: Subcommand): Subcommand {
  const access = (text: string) => (/^(administrators|everyone)$/.test(text) ? text : text.split(/\s*,\s*/));
  const names = (text: string) => text.split(/\s*,\s*/).filter(Boolean);
  return command
    .option("--access <who>", "administrators (the default), everyone, or accounts with commas", access)
    .option("--only-tools <names>", "offer only these tools, with commas; * stands for any text", names)
    .option("--except-tools <names>", "never offer these tools", names)
    .addOption(new Option("--all-tools", "offer every tool again").conflicts(["onlyTools", "exceptTools"]));
}

/** A list that is not given stays as it is in `saved`. */
export function toolFilterOf({ onlyTools, exceptTools, allTools }: ServerOptions, saved?: ToolFilter) {
  return allTools ? null : { include: onlyTools ?? saved?.include, exclude: exceptTools ?? saved?.exclude };
}

/** Only what the command line gives. */
export function fieldsOf(target: string[], options: ServerOptions, shell: Environment): ServerEdit {
  const variables = options.env?.map((text) => {
    const [, name = text, value = shell[text]] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
    if (value === undefined) throw usage("Give --env as NAME=VALUE, or as the NAME of a variable that is set.");
    return [name, value];
  });
  const headers = options.header?.map((text) => {
    const [, name, value] = /^([^:=]+)[:=](.*)$/s.exec(text) ?? [];
    if (!name) throw usage("Give --header as 'NAME: VALUE'.");
    // Most often a shell's variable that is not set, which must not take a stored value's place.
    if (!value?.trim()) throw usage("A --header has no value. To forget a stored one, use `edit --drop-header`.");
    return [name.trim(), value];
  });
  const merged = (set: unknown[][] | undefined, drop: object | undefined) =>
    (set || drop) && { ...drop, ...Object.fromEntries(set ?? []) };
  return {
    ...placeOf(target, options),
    env: merged(variables, options.dropEnv),
    headers: merged(headers, options.dropHeader),
    timeout_ms: options.timeout,
  };
}

function placeOf([first, ...args]: string[], { transport, env, header }: ServerOptions): ServerEdit {
  if (first === undefined) return { transport };
  if (transport ? transport === "stdio" : !/^[a-z]+:\/\//i.test(first)) {
    if (header) throw usage("--header is for a URL. Give a command its secrets with --env.");
    return { transport: "stdio", command: first, args };
  }
  if (env) throw usage("--env is for a command. Give a URL its secrets with --header.");
  if (args.length) throw usage("A URL takes no arguments.");
  return { transport: transport ?? (/\/sse\/?(\?|$)/.test(first) ? "sse" : "http"), url: first };
}
