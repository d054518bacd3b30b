import { getNodeValue, type Node } from "jsonc-parser";
import { parse, TomlError } from "smol-toml";
import { ConfigProblem, jsonTree, malformed } from "../../contract/jsonc.js";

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

/** With `asWritten`, a number that would not be written the same again, such as a long id or `1.10`, is its text. */
export function parseJson(text: string, asWritten = false): Table {
  const tree = jsonTree(text);
  if (tree && asWritten) keepNumbers(tree, text);
  if (tree && tree.type !== "object") throw new ConfigProblem("It is not a JSON object.");
  return tree ? getNodeValue(tree) : {};
}

function keepNumbers(node: Node, text: string): void {
  for (const child of node.children ?? []) keepNumbers(child, text);
  if (node.type !== "number") return;
  const written = text.slice(node.offset, node.offset + node.length);
  if (String(node.value) !== written) Object.assign(node, { value: written });
}

export function parseToml(text: string): Table {
  try {
    return parse(text, { integersAsBigInt: "asNeeded" });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw malformed("TOML", error.line, error.column, /: (.*)/.exec(error.message)?.[1]);
  }
}
