import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { run } from "./run.js";

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

export function ensureBuild({ bin, exports }) {
  // Directories count too: a deleted file shows only in its directory's time.
  const sources = ["src", "web", "scripts"]
    .flatMap((dir) => [dir, ...readdirSync(dir, { recursive: true }).map((path) => join(dir, path))])
    .filter((path) => !path.endsWith(".test.ts"));
  const settings = readdirSync(".").filter((name) => /^(package|tsconfig).*\.json$/.test(name));
  const newestInput = Math.max(...[...sources, ...settings].map(modified));
  const oldestOutput = Math.min(...[...Object.values(bin), ...Object.values(exports["."])].map(modified));
  if (oldestOutput > newestInput) return;
  if (!run([process.execPath, "scripts/build.js"])) throw new Error("The build failed. Its message is above.");
}
