// Writes the tool reference in docs/mcp.md from the declarations in src/mcp. With --check, fails if it is stale.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build } from "esbuild";

const inRepo = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const marker = "<!-- Generated from here on by `node scripts/tool-reference.js`. -->";

const { values, positionals } = parseArgs({ options: { check: { type: "boolean" } }, allowPositionals: true });
const page = positionals[0] ?? inRepo("docs/mcp.md");

const bundle = await build({
  entryPoints: [inRepo("src/mcp/toolbox.ts")],
  bundle: true,
  format: "esm",
  platform: "node",
  write: false,
});
const { toolbox } = await import(`data:text/javascript,${encodeURIComponent(bundle.outputFiles[0].text)}`);

function typeOf({ type, items, additionalProperties, minimum, maximum }) {
  if (type === "array") return `array of ${items.type}s`;
  if (type === "object") return `object of ${additionalProperties.type}s`;
  return minimum === undefined || minimum < -1e15 ? type : `${type}, ${minimum} to ${maximum}`;
}

function section({ tool, listing: { name, description, inputSchema, annotations } }) {
  const hints = {
    "read-only": annotations.readOnlyHint,
    destructive: annotations.destructiveHint,
    idempotent: annotations.idempotentHint,
    "open-world": annotations.openWorldHint,
  };
  const marks = Object.keys(hints).filter((hint) => hints[hint]);
  const rows = Object.entries(inputSchema.properties).map(([key, schema]) => {
    const required = inputSchema.required?.includes(key) ? "yes" : "no";
    return `| \`${key}\` | ${typeOf(schema)} | ${required} | ${schema.description} |`;
  });
  return [
    `### \`${name}\``,
    description,
    ...(rows.length
      ? [["| Argument | Type | Required | Meaning |", "| --- | --- | --- | --- |", ...rows].join("\n")]
      : []),
    `Needs \`${[tool.action].flat().join("` and `")}\`.${marks.length ? ` Marked ${marks.join(", ")}.` : ""}`,
  ].join("\n\n");
}

const current = readFileSync(page, "utf8").replaceAll("\r\n", "\n");
const fresh = `${[current.split(marker)[0].trimEnd(), marker, ...toolbox.map(section)].join("\n\n")}\n`;
if (!values.check) writeFileSync(page, fresh);
else if (fresh !== current) {
  console.error(`The tool reference in ${page} is stale. Run \`node scripts/tool-reference.js\`.`);
  process.exitCode = 1;
}
