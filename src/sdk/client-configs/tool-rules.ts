import type { ToolFilter } from "../../contract/external.js";
import { matches } from "../../contract/patterns.js";
import { plainName } from "../../contract/tool-filter.js";
import type { Fields } from "./entry-fields.js";
import { isTable, type Table, valueAt } from "./syntax.js";

/**
 * The tools that a client has left on for one server, or undefined for all. Where its rules say more than two lists
 * can, a tool stays off.
 * @param settings The file, and the client's other files that hold for this server.
 */
export function toolFilterOf(server: string, fields: Fields, settings: Table[]): ToolFilter | undefined {
  const filters = [
    ...ofEntry(fields),
    ...settings.flatMap((each) => [ofClaude(server, each), ofGemini(server, each), ...ofOpenCode(server, each)]),
  ];
  const lists = filters.flatMap(({ include }) => (include ? [include] : []));
  const include = lists.length > 0 ? [...new Set(lists.reduce(inBoth))] : undefined;
  const exclude = [...new Set(filters.flatMap((each) => each.exclude ?? []))];
  const limits = include && !include.includes("*");
  return limits || exclude.length > 0
    ? { ...(limits && { include }), ...(exclude.length > 0 && { exclude }) }
    : undefined;
}

const inBoth = (a: string[], b: string[]) => [...a.filter(coveredBy(b)), ...b.filter(coveredBy(a))];
const coveredBy = (patterns: string[]) => (name: string) => patterns.some((pattern) => matches(pattern, name));
const textsIn = (list: unknown) => (Array.isArray(list) ? list.filter((each) => typeof each === "string") : []);

function ofEntry({ tools, ...fields }: Fields): ToolFilter[] {
  // Gemini takes `name(arguments)` for the name.
  const names = (list: string[] | undefined) => list?.map((name) => name.replace(/\(.*/s, "").trim());
  const isOff = ([, setting]: [string, unknown]) => setting === false || valueAt(setting, ["enabled"]) === false;
  return [
    { include: names(fields.includeTools), exclude: names(fields.excludeTools) },
    { include: names(fields.include_tools), exclude: names(fields.exclude_tools) },
    { include: names(fields.enabledTools), exclude: names(fields.disabledTools) },
    { include: names(fields.enabled_tools), exclude: names(fields.disabled_tools) },
    // Copilot lists the tools that are on. Codex has a table with each one's settings.
    Array.isArray(tools)
      ? { include: names(tools) }
      : {
          exclude: Object.entries(tools ?? {})
            .filter(isOff)
            .map(([name]) => name),
        },
  ];
}

/** `permissions.deny`, with `mcp__SERVER` or `mcp__SERVER__TOOL`. */
function ofClaude(server: string, settings: Table): ToolFilter {
  const name = `mcp__${plainName(server)}`;
  const denied = textsIn(valueAt(settings, ["permissions", "deny"]));
  return { exclude: denied.flatMap((rule) => (rule === name ? "*" : after(`${name}__`, rule))) };
}

/** `tools.exclude`, or the older `excludeTools`, with a tool's own name, `SERVER__TOOL` or `mcp_SERVER_TOOL`. */
function ofGemini(server: string, settings: Table): ToolFilter {
  const excluded = [...textsIn(valueAt(settings, ["tools", "exclude"])), ...textsIn(settings.excludeTools)];
  const prefixes = [server, plainName(server)].flatMap((name) => [`${name}__`, `mcp_${name}_`]);
  const own = (rule: string) => (/__|^mcp_|\(/.test(rule) ? prefixes.flatMap((prefix) => after(prefix, rule)) : rule);
  return { exclude: excluded.flatMap(own) };
}

/** `tools`, `permission` and `permissions`, each with patterns for `SERVER_TOOL`, of which the last that fits wins. */
function ofOpenCode(server: string, { tools, permission, permissions }: Table): ToolFilter[] {
  const entriesOf = (rules: unknown) => Object.entries(isTable(rules) ? rules : {});
  const isDenial = (effect: unknown) => (isTable(effect) ? effect["*"] : effect) === "deny";
  const listed = (Array.isArray(permissions) ? permissions : []).filter(isTable);
  const ruleSets: [string, boolean][][] = [
    entriesOf(tools).flatMap(([pattern, isOn]) => (typeof isOn === "boolean" ? [[pattern, isOn]] : [])),
    entriesOf(permission === "deny" ? { "*": permission } : permission).map(([pattern, effect]) => [
      pattern,
      !isDenial(effect),
    ]),
    listed
      .filter(({ resource = "*" }) => resource === "*")
      .map(({ action, effect }) => [String(action), !isDenial(effect)]),
  ];
  const ofServer = ([rule, isOn]: [string, boolean]) =>
    after(`${plainName(server)}_`, rule).map((pattern) => ({ pattern, isOn }));
  return ruleSets.map((rules) => rules.flatMap(ofServer).reduce(withRule, {}));
}

function withRule(
  { include, exclude = [] }: ToolFilter,
  { pattern, isOn }: { pattern: string; isOn: boolean },
): ToolFilter {
  if (pattern === "*") return isOn ? {} : { include: [] };
  if (!isOn) return { include, exclude: [...exclude, pattern] };
  return { include: include && [...include, pattern], exclude: exclude.filter((each) => !matches(pattern, each)) };
}

/** The patterns that the rest of a name must fit, for `prefix` and that rest to fit `pattern`. */
function after(prefix: string, pattern: string): string[] {
  const skippingStars = (rest: string): string[] => (rest.startsWith("*") ? [rest, rest.slice(1)] : [rest]);
  let rests = [pattern.replace(/\*+/g, "*")];
  for (const character of prefix) {
    const next = rests.flatMap(skippingStars).flatMap((rest) => {
      if (rest.startsWith("*")) return rest;
      return rest[0] === "?" || rest[0] === character ? rest.slice(1) : [];
    });
    rests = [...new Set(next)];
  }
  return rests.filter(Boolean);
}
