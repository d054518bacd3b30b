import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode, visit } from "jsonc-parser";
import { parse, TomlError } from "smol-toml";

const deepest = 500;

/** What is wrong with a config, or with one of its entries. It never quotes a value, which may be a secret. */
export class ConfigProblem extends Error {
  override readonly name = "ConfigProblem";
}

export type Table = Record<string, unknown>;

export function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function valueAt(value: unknown, path: string[]): unknown {
  return path.reduce((parent, key) => (isTable(parent) ? parent[key] : undefined), value);
}

export function withValue(parent: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const table = isTable(parent) ? parent : {};
  return { ...table, [key]: withValue(table[key], rest, value) };
}

/** JSON with comments and trailing commas. Undefined for a text with no value in it. */
export function jsonTree(text: string): Node | undefined {
  requireShallow(text);
  const errors: ParseError[] = [];
  // A space for the BOM keeps the offsets true.
  const tree = parseTree(text.replace(/^\uFEFF/, " "), errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (!errors[0]) return tree;
  const lines = text.slice(0, errors[0].offset).split(/\r\n?|\n/);
  const cause = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
  throw malformed("JSON", lines.length, (lines.at(-1)?.length ?? 0) + 1, cause.toLowerCase());
}

/** The parser recurses, and would run out of stack. */
function requireShallow(text: string): void {
  let depth = 0;
  const enter = () => {
    if (++depth > deepest) throw new ConfigProblem(`It nests objects and arrays over ${deepest} deep.`);
  };
  const leave = () => void depth--;
  visit(text, { onObjectBegin: enter, onArrayBegin: enter, onObjectEnd: leave, onArrayEnd: leave });
}

export function parseJson(text: string): Table {
  const tree = jsonTree(text);
  if (tree && tree.type !== "object") throw new ConfigProblem("It is not a JSON object.");
  return tree ? getNodeValue(tree) : {};
}

export function parseToml(text: string): Table {
  try {
    return parse(text, { integersAsBigInt: "asNeeded" });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw malformed("TOML", error.line, error.column, /: (.*)/.exec(error.message)?.[1]);
  }
}

function malformed(syntax: string, line: number, column: number, cause = ""): ConfigProblem {
  return new ConfigProblem(`It is not valid ${syntax} at line ${line}, column ${column}: ${cause}.`);
}
