import { findNodeAtLocation, type Node, stripComments } from "jsonc-parser";
import { ConfigProblem, jsonTree } from "../../contract/jsonc.js";

/**
 * Sets one value, and leaves every other character as it is. The library's own `modify` would reformat the
 * neighbouring entry, and part it from a comment at the end of its line.
 */
export function setInJson(text: string, path: string[], value: unknown, eol: string): string {
  const root = jsonTree(text);
  if (!root) return setInJson(`${text}${/[^\n\uFEFF]$/.test(text) ? eol : ""}{}${eol}`, path, value, eol);

  let node = root;
  for (const [depth, key] of path.entries()) {
    if (node.type !== "object") throw new ConfigProblem(`Its ${path.slice(0, depth).join(".")} is not an object.`);
    const child = findNodeAtLocation(node, [key]);
    if (!child) {
      const nested = path.slice(depth + 1).reduceRight((inner, name) => ({ [name]: inner }), value);
      const step = (root.children?.[0] && indentAt(text, root.children[0].offset)) || "  ";
      return append(text, node, `"${key}": ${JSON.stringify(nested, null, step)}`, step, eol);
    }
    node = child;
  }
  const line = JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
  return text.slice(0, node.offset) + line + text.slice(node.offset + node.length);
}

function append(text: string, object: Node, property: string, step: string, eol: string): string {
  const close = object.offset + object.length - 1;
  const last = object.children?.at(-1);
  const afterLast = last ? last.offset + last.length : object.offset + 1;
  const comments = text.slice(afterLast, close).trimEnd();
  const space = text.slice(afterLast + comments.length, close);
  const commaTrails = stripComments(comments).includes(",");
  const before = `${text.slice(0, afterLast)}${last && !commaTrails ? "," : ""}${comments}`;
  const added = commaTrails ? `${property},` : property;

  if (last && !text.slice(object.offset, close).includes("\n")) {
    return `${before} ${added.replace(/\n\s*/g, " ")}${space}${text.slice(close)}`;
  }
  const outer = indentAt(text, object.offset);
  const newLine = eol + (last ? indentAt(text, last.offset) : outer + step);
  const [, lineEnd = "", closing = ""] = /^([ \t]*)(.*)$/s.exec(space) ?? [];
  return `${before}${lineEnd}${newLine}${added.replaceAll("\n", newLine)}${closing || eol + outer}${text.slice(close)}`;
}

function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", offset) + 1, offset))?.[0] ?? "";
}
