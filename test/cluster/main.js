// The fleet on a Kubernetes cluster of its own. harness/commands.ts has the commands.
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL("../..", import.meta.url)));
// Node 20 runs no TypeScript.
const outfile = "node_modules/.cache/cluster-commands.mjs";
const entryPoints = ["test/cluster/harness/commands.ts"];
await build({ entryPoints, outfile, bundle: true, packages: "external", format: "esm", platform: "node" });
await import(pathToFileURL(outfile));
