// Builds dist/: the program, the two helpers that run apart from it, the dashboard, the SDK and its types.
// Given a directory, it builds there instead, without the types.
import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build, transform } from "esbuild";
import { buildWeb } from "./build-web.js";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const [outdir = "dist"] = process.argv.slice(2);
if (outdir === "dist") rmSync(outdir, { recursive: true, force: true });

/**
 * oidc-provider tells its records apart by their classes' names, which a bundler changes when two clash. Keeping every
 * name in the program would slow its start. It also warns on any Node before 22, though what Coppice uses of it runs
 * on 20, as the tests show.
 */
const oidcProvider = {
  name: "oidc-provider",
  setup(bundler) {
    bundler.onLoad({ filter: /oidc-provider[\\/]lib[\\/].*\.js$/ }, async ({ path }) => {
      const source = readFileSync(path, "utf8").replace(/attention\.warn\('Unsupported runtime.*/, "");
      return { contents: /\bclass \w/.test(source) ? (await transform(source, { keepNames: true })).code : source };
    });
  },
};

await build({
  entryPoints: {
    coppice: "src/cli/main.ts",
    sdk: "src/sdk/index.ts",
    supervisor: "src/sandbox/supervisor/main.ts",
    "socket-thread": "src/sandbox/network/socket-thread.ts",
  },
  outdir,
  bundle: true,
  // Chunks stay beside the entries, so that each finds the others from its own URL.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  external: ["koffi", "libsql"],
  // Its `main` is UMD, whose requires a bundler cannot follow.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  banner: {
    js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
  },
  plugins: [oidcProvider],
  logLevel: "warning",
});
chmodSync(`${outdir}/coppice.js`, 0o755);
await buildWeb(`${outdir}/web`);

if (outdir === "dist")
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], {
    stdio: "inherit",
  });
