import { ConfigProblem } from "../../contract/jsonc.js";
import { isTable, parseToml, valueAt, withValue } from "../../sdk/client-configs/syntax.js";

interface Statement {
  text: string;
  /** A header's table, or the full key of an assignment. */
  path: string[];
  kind: "header" | "assignment" | "comment";
}

/** Sets one value by editing the text, since a TOML writer drops comments. */
export function setInToml(text: string, path: string[], value: unknown, eol: string): string {
  const statements = statementsOf(text);
  const leadsThere = (statement: Statement) => statement.path.every((key, depth) => key === path[depth]);
  const assignment = statements.find((statement) => statement.kind === "assignment" && leadsThere(statement));
  const [header] = statements
    .filter((statement) => statement.kind === "header" && leadsThere(statement))
    .sort((a, b) => b.path.length - a.path.length);

  if (assignment) {
    const updated = withValue(valueAt(parseToml(text), assignment.path), path.slice(assignment.path.length), value);
    assignment.text = `${keyOf(assignment.text)}= ${inline(updated)}${endOf(assignment.text)}`;
  } else if (isTable(value)) {
    const lines = Object.entries(value).map(([key, field]) => `${key} = ${inline(field)}`);
    const gap = text.trim() ? eol.repeat(text.endsWith("\n") ? 1 : 2) : "";
    return `${text}${gap}${[`[${path.join(".")}]`, ...lines].join(eol)}${eol}`;
  } else if (header) {
    const line = `${path.slice(header.path.length).join(".")} = ${inline(value)}`;
    header.text += `${header.text.endsWith("\n") ? "" : eol}${line}${eol}`;
  } else throw new ConfigProblem(`It has no table for ${path.join(".")}.`);
  return statements.map((statement) => statement.text).join("");
}

/** A statement ends at the first line with which it parses, so a header inside a long string is not taken for one. */
function statementsOf(document: string): Statement[] {
  const statements: Statement[] = [];
  let table: string[] = [];
  let text = "";
  for (const line of document.split(/(?<=\n)/)) {
    text += line;
    if (!parses(text)) continue;
    if (/^\s*(#|$)/.test(text)) statements.push({ text, path: [], kind: "comment" });
    else if (/^\s*\[/.test(text)) {
      table = onlyPath(parseToml(text));
      statements.push({ text, path: table, kind: "header" });
    } else {
      statements.push({ text, path: [...table, ...onlyPath(parseToml(`${keyOf(text)}= 0`))], kind: "assignment" });
    }
    text = "";
  }
  return statements;
}

function parses(text: string): boolean {
  try {
    parseToml(text);
    return true;
  } catch {
    return false;
  }
}

function onlyPath(value: unknown): string[] {
  const [entry] = isTable(value) ? Object.entries(value) : [];
  return entry ? [entry[0], ...onlyPath(entry[1])] : [];
}

const keyOf = (assignment: string) => /^("(\\.|[^"\\])*"|'[^']*'|[^="'])*/.exec(assignment)?.[0] ?? "";

/** The comment and the line ending after an assignment's value. */
function endOf(assignment: string): string {
  const end = [...assignment.matchAll(/[ \t]*(#|\r?\n)/g)].find(({ index }) => parses(assignment.slice(0, index)));
  return end ? assignment.slice(end.index) : "";
}

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isTable(value)) return typeof value === "string" ? JSON.stringify(value) : String(value);
  const pairs = Object.entries(value).map(
    ([key, field]) => `${/^[\w-]+$/.test(key) ? key : inline(key)} = ${inline(field)}`,
  );
  return `{ ${pairs.join(", ")} }`;
}
