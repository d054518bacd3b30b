// Builds dist/: the program, the helpers that run apart from it, the dashboard, the SDK and its types.
// Given a directory, it builds there instead, without the types.
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildPrograms, buildSdk } from "./build-program.js";
import { buildWeb } from "./build-web.js";
import { licencesOf } from "./licences.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const [outdir = "dist"] = process.argv.slice(2);
if (outdir === "dist") rmSync(outdir, { recursive: true, force: true });

const [programs, web] = await Promise.all([buildPrograms(outdir), buildWeb(`${outdir}/web`), buildSdk(outdir)]);
// The programs hold the SDK, and so its libraries.
writeFileSync(`${outdir}/THIRD-PARTY-LICENSES.txt`, licencesOf([programs, web]));

if (outdir === "dist") {
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], {
    stdio: "inherit",
  });
  writeFileSync("dist/types/package.json", '{ "type": "module" }\n');
}
