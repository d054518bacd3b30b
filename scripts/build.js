// Builds dist/: the program, the two helpers that run apart from it, the SDK and its types.
import { execFileSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });

await build({
  entryPoints: {
    coppice: "src/cli/main.ts",
    sdk: "src/sdk/index.ts",
    supervisor: "src/sandbox/supervisor/main.ts",
    "socket-thread": "src/sandbox/network/socket-thread.ts",
  },
  outdir: "dist",
  bundle: true,
  // Chunks stay beside the entries, so that each finds the others from its own URL.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  external: ["koffi", "libsql"],
  banner: {
    js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
  },
  logLevel: "warning",
});
chmodSync("dist/coppice.js", 0o755);

execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], { stdio: "inherit" });
