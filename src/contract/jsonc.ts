import { type Node, type ParseError, parseTree, printParseErrorCode, visit } from "jsonc-parser";

const deepest = 500;

/** What is wrong with a config, or with one of its entries. It never quotes a value, which may be a secret. */
export class ConfigProblem extends Error {
  override readonly name = "ConfigProblem";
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

export function malformed(syntax: string, line: number, column: number, cause = ""): ConfigProblem {
  return new ConfigProblem(`It is not valid ${syntax} at line ${line}, column ${column}: ${cause}.`);
}
