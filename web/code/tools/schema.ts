import { digitsOf, parseExact, stringifyExact } from "../../../src/contract/exact-json.js";

/** The parts of JSON Schema that a form is drawn from. An external server wrote it, so any of them may be amiss. */
export interface Schema {
  type?: unknown;
  description?: unknown;
  default?: unknown;
  enum?: unknown;
  anyOf?: unknown;
  oneOf?: unknown;
  items?: Schema;
  properties?: Record<string, Schema | boolean | null>;
  required?: unknown;
}

export interface Parameter {
  name: string;
  /** `lines` is a list of texts. `any` is JSON, or else plain text. */
  kind: "text" | "number" | "integer" | "choice" | "lines" | "json" | "any";
  required: boolean;
  description: string;
  choices: unknown[];
  /** What leaving it out stands for. */
  fallback: string;
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const shown = (value: unknown) =>
  typeof value === "string" ? (digitsOf(value) ?? value) : stringifyExact(value);

export function parametersOf({ properties, required }: Schema): Parameter[] {
  return Object.entries(properties ?? {}).map(([name, given]) => {
    const outer = typeof given === "object" && given ? given : {};
    // Leaving a field empty is the form's null.
    const forms = (listOf(outer.anyOf ?? outer.oneOf) as (Schema | null)[]).filter((form) => form?.type !== "null");
    const schema = forms.length === 1 ? { ...forms[0], ...outer } : outer;
    const types = [schema.type ?? forms.map((form) => form?.type)].flat().filter((type) => type !== "null");
    const choices = types.join() === "boolean" ? [true, false] : listOf(schema.enum);
    return {
      name,
      kind: choices.length > 0 ? "choice" : kindOf(types, schema),
      required: listOf(required).includes(name),
      description: shown(schema.description),
      choices,
      fallback: shown(schema.default ?? undefined),
    };
  });
}

function kindOf(types: unknown[], { items }: Schema): Parameter["kind"] {
  const type = types.length === 1 ? types[0] : undefined;
  if (type === "string") return "text";
  if (type === "number" || type === "integer") return type;
  if (type === "array" && items?.type === "string") return "lines";
  return type === "array" || type === "object" ? "json" : "any";
}

/** `texts` has what was typed, and for a choice its index. @throws an error that names each field at fault. */
export function argumentsOf(parameters: Parameter[], texts: Map<string, string>): Record<string, unknown> {
  const faults: string[] = [];
  const entries = parameters.flatMap((parameter) => {
    const text = texts.get(parameter.name) ?? "";
    try {
      if (parameter.kind === "text" ? text : text.trim()) return [[parameter.name, read(parameter, text)]];
      if (parameter.required) throw new Error("is required");
    } catch (error) {
      faults.push(`\`${parameter.name}\` ${(error as Error).message}.`);
    }
    return [];
  });
  if (faults.length > 0) throw new Error(faults.join("\n"));
  return Object.fromEntries(entries);
}

function read({ kind, choices }: Parameter, text: string): unknown {
  if (kind === "text") return text;
  if (kind === "choice") return choices[Number(text)];
  if (kind === "number" || kind === "integer") {
    const literal = kind === "number" ? /^-?(0|[1-9]\d*)(\.\d+)?$/ : /^-?(0|[1-9]\d*)$/;
    if (literal.test(text.trim())) return parseExact(text);
    if (kind === "number" ? Number.isFinite(Number(text)) : Number.isSafeInteger(Number(text))) return Number(text);
    throw new Error(kind === "number" ? "must be a number" : "must be a whole number");
  }
  try {
    const value = parseExact(text);
    if (kind !== "lines" || Array.isArray(value)) return value;
  } catch (error) {
    if (kind === "json") throw new Error(`is not JSON: ${(error as Error).message}`);
  }
  return kind === "lines" ? text.replace(/(\r?\n)+$/, "").split(/\r?\n/) : text;
}
