import { setImmediate as breathe } from "node:timers/promises";
import { isSpecType } from "@modelcontextprotocol/client";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/client/validators/ajv";
import { textStart } from "../../contract/cut.js";
import { rounded } from "../../contract/exact-json.js";
import type { ExternalTool, ToolFilter } from "../../contract/external.js";
import { isOffered } from "../../contract/tool-filter.js";
import { isDeeper } from "../nesting.js";
import { toolNamer } from "./names.js";

type Json = Record<string, unknown>;

/** A server's tools, as Coppice offers them. */
export interface Listing {
  /** By public name. `original` is the entry as the server gave it. */
  tools: Map<string, { offered: ExternalTool; original: ExternalTool }>;
  leftOut: string[];
}

const deepestEntry = 64;
const longestOutputSchema = 32_768;
const optionalFields = ["title", "description", "annotations", "icons", "_meta", "outputSchema"];
const combinators = ["anyOf", "oneOf", "allOf"];

const isObject = (value: unknown): value is Json => typeof value === "object" && !!value && !Array.isArray(value);
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const mapValues = (object: Json, change: (value: unknown, key: string) => unknown) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

/** One bad entry makes a strict client reject the whole of `tools/list`, Coppice's own tools included. */
export async function listingOf(prefix: string, entries: ExternalTool[], filter: ToolFilter = {}): Promise<Listing> {
  const listing: Listing = { tools: new Map(), leftOut: [] };
  const names = entries.map(({ name }) => name);
  const publicName = toolNamer(prefix, names);
  const validator = new AjvJsonSchemaValidator();
  for (const original of entries) {
    const name = publicName(original.name);
    const flaw = listing.tools.has(name) ? "it is listed twice" : flawOf(original, filter);
    if (flaw) listing.leftOut.push(`${textStart(original.name, 200)}: ${flaw}`);
    else listing.tools.set(name, { original, offered: mended(original, name, validator) });
    // Compiling a schema takes milliseconds.
    if (original.outputSchema) await breathe();
  }
  return listing;
}

function flawOf(tool: ExternalTool, filter: ToolFilter): string | undefined {
  if (!isOffered(filter, tool.name)) return "it is turned off";
  if (isDeeper(tool, deepestEntry)) return `it is nested more than ${deepestEntry} deep`;
  if (isObject(tool.execution) && tool.execution.taskSupport === "required") return "it runs only as an MCP task";
  const type = isObject(tool.inputSchema) ? tool.inputSchema.type : undefined;
  return type && ![type].flat().includes("object") ? "its input is not an object" : undefined;
}

function mended(tool: ExternalTool, name: string, validator: AjvJsonSchemaValidator): ExternalTool {
  const valid = optionalFields.filter(
    (field) =>
      field in tool &&
      isSpecType.Tool({ name, inputSchema: { type: "object" }, [field]: tool[field] }) &&
      (field !== "outputSchema" || isSafeOutput(tool.outputSchema as Json, validator)),
  );
  const inputSchema = withItems(plainRoot(isObject(tool.inputSchema) ? tool.inputSchema : {}));
  const kept = Object.fromEntries(valid.map((field) => [field, tool[field]]));
  return { name, ...kept, inputSchema, annotations: withDefaults(kept.annotations as Json | undefined) };
}

/** MCP's defaults assume the worst, and are spelt out since some clients take a missing mark for a harmless tool. */
function withDefaults(annotations: Json = {}): Json {
  const readOnlyHint = annotations.readOnlyHint ?? false;
  return { readOnlyHint, destructiveHint: !readOnlyHint, openWorldHint: true, ...annotations };
}

/** Model APIs refuse a choice at the root. The server checks the arguments itself, so a looser schema does no harm. */
function plainRoot(schema: Json): Json {
  const { anyOf, oneOf, allOf, properties, required, $schema, ...rest } = schema;
  const branches = combinators.flatMap((key) => listOf(schema[key])).filter(isObject);
  const fields = [...branches, schema].map((branch) => branch.properties).filter(isObject);
  const names = listOf(required).filter((field) => typeof field === "string");
  return {
    ...rest,
    type: "object",
    properties: mapValues(Object.assign({}, ...fields), (field) => (isObject(field) ? field : {})),
    ...(Array.isArray(required) && { required: names }),
    ...(typeof $schema === "string" && { $schema }),
  };
}

/** Some clients refuse an array that has no `items`. */
function withItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withItems);
  if (!isObject(schema)) return schema;
  const inner = mapValues(schema, (value, key) => {
    if (["properties", "$defs", "definitions"].includes(key) && isObject(value)) return mapValues(value, withItems);
    return ["items", "additionalProperties", ...combinators].includes(key) ? withItems(value) : value;
  });
  return [schema.type].flat().includes("array") ? { items: {}, ...inner } : inner;
}

/** Clients of SDK 1.x compile every output schema while they list, into one registry of `$id`s. */
function isSafeOutput(schema: Json, validator: AjvJsonSchemaValidator): boolean {
  const text = JSON.stringify(schema);
  if (schema.type !== "object" || text.length > longestOutputSchema || text.includes('"$id"')) return false;
  if (!Object.values(schema.properties ?? {}).every(isObject)) return false;
  try {
    validator.getValidator(rounded(schema));
    return true;
  } catch {
    return false;
  }
}
