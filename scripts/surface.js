// Writes the public surface of the build in dist/ to surface/. It refuses a break, unless given --allow-breaks.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { breaksBetween } from "./surface/breaks.js";
import { committedSurface, fileOf, surfaceOf } from "./surface/read.js";

const { values } = parseArgs({ options: { "allow-breaks": { type: "boolean" } } });
const surface = await surfaceOf(fileURLToPath(new URL("../dist", import.meta.url)));
const breaks = values["allow-breaks"] ? [] : breaksBetween(committedSurface(), surface);
if (breaks.length > 0) {
  console.error(`${breaks.join("\n")}\n\nThese break callers. If that is meant: npm run surface -- --allow-breaks`);
  process.exit(1);
}
for (const [part, value] of Object.entries(surface)) writeFileSync(fileOf(part), `${layOut(value)}\n`);

/** JSON in which whatever fits on a line is on one. */
function layOut(value, indent = "") {
  const flat = JSON.stringify(value);
  if (typeof value !== "object" || indent.length + flat.length <= 120) return flat;
  const inner = `${indent} `;
  const isList = Array.isArray(value);
  const lines = Object.entries(value).map(
    ([key, each]) => `${inner}${isList ? "" : `${JSON.stringify(key)}: `}${layOut(each, inner)}`,
  );
  return `${isList ? "[" : "{"}\n${lines.join(",\n")}\n${indent}${isList ? "]" : "}"}`;
}
