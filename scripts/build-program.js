import { chmodSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { build, transform } from "esbuild";

const programs = {
  coppice: "src/cli/main.ts",
  supervisor: "src/sandbox/supervisor/main.ts",
  "socket-thread": "src/sandbox/network/socket-thread.ts",
};

const forNode = { bundle: true, format: "esm", platform: "node", target: "node20", logLevel: "warning" };
// Its `main` is UMD, whose requires a bundler cannot follow.
const alias = { "jsonc-parser": "jsonc-parser/lib/esm/main.js" };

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

/** Commander wants it only for subcommands that are programs of their own, and it would slow every start. */
const commander = {
  name: "commander",
  setup(bundler) {
    bundler.onResolve({ filter: /^node:child_process$/ }, ({ importer, path }) =>
      /node_modules[\\/]commander[\\/]/.test(importer) ? { path, namespace: "unused" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "unused" }, () => ({ contents: "" }));
  },
};

/** With no chunks, esbuild would defer all that a lazy module imports, zod too, and then get the order wrong. */
const nothingLazy = {
  name: "nothing-lazy",
  setup: (bundler) =>
    bundler.onResolve({ filter: /./ }, ({ kind }) => (kind === "dynamic-import" ? { external: true } : undefined)),
};

/** Puts the value of src/mcp/catalogue.ts in its place. */
const catalogue = {
  name: "catalogue",
  setup(bundler) {
    bundler.onLoad({ filter: /src[\\/]mcp[\\/]catalogue\.ts$/ }, async ({ path }) => {
      const { outputFiles } = await build({
        ...forNode,
        entryPoints: [path],
        alias,
        plugins: [nothingLazy],
        format: "cjs",
        write: false,
      });
      const module = { exports: {} };
      new Function("module", "require", outputFiles[0].text)(module, createRequire(import.meta.url));
      return {
        contents: `export const catalogue = JSON.parse(${JSON.stringify(JSON.stringify(module.exports.catalogue))})`,
      };
    });
  },
};

/**
 * The file server must load nothing once it is inside a guest, so it is one plain file, with no loader and no chunks. It
 * runs from a copy, which has koffi's native module beside it.
 */
export async function buildFileServer(dir, plugins = []) {
  const koffi = {
    name: "koffi",
    setup: (bundler) => bundler.onResolve({ filter: /^koffi$/ }, () => ({ path: "./koffi.node", external: true })),
  };
  const text = "The file server may not import this: it would run the guest's code outside the guest.";
  const noLoading = {
    name: "no-loading",
    setup: (bundler) =>
      bundler.onResolve({ filter: /^(node:)?(child_process|dns|module|worker_threads)\b/ }, () => ({
        errors: [{ text }],
      })),
  };
  await build({
    ...forNode,
    format: "cjs",
    entryPoints: ["src/sandbox/file-server/helper/main.ts"],
    outfile: join(dir, "file-server.js"),
    plugins: [koffi, noLoading, ...plugins],
  });
}

/** Builds the program and its helpers. All but the file server are in the form that src/loader runs. */
export async function buildPrograms(dir) {
  const outdir = join(dir, "chunks");
  // esbuild splits only ES modules, so each chunk is turned into a script afterwards.
  const { outputFiles, metafile } = await build({
    ...forNode,
    entryPoints: programs,
    entryNames: "[name]-[hash]",
    outdir,
    splitting: true,
    external: ["koffi", "libsql", "pg-native"],
    alias,
    plugins: [oidcProvider, commander, catalogue],
    write: false,
    metafile: true,
  });
  // A chunk is named before `asFunction` has had its way, so an earlier build's bytecode might not fit.
  rmSync(join(dir, "bytecode"), { recursive: true, force: true });
  mkdirSync(outdir, { recursive: true });
  const functions = new Map(
    await Promise.all(outputFiles.map(async ({ path, text }) => [basename(path), await asFunction(text)])),
  );
  const writeScript = (name, held) =>
    writeFileSync(join(outdir, name), `({${held.map((each) => `"./${each}":${functions.get(each)}`).join(",\n")}})`);
  for (const name of functions.keys()) writeScript(name, [name]);

  for (const name of Object.keys(programs)) {
    const entry = [...functions.keys()].find((chunk) => chunk.slice(0, -"-HASHHASH.js".length) === name);
    // Every start runs all of these, and one file is read sooner than thirty.
    writeScript(entry, withImports(entry, metafile));
    await build({
      ...forNode,
      format: "cjs",
      entryPoints: ["src/loader/loader.ts"],
      outfile: join(dir, `${name}.js`),
      define: { ENTRY: JSON.stringify(`./${entry}`) },
      banner: { js: "#!/usr/bin/env node" },
    });
    chmodSync(join(dir, `${name}.js`), 0o755);
  }
  await buildFileServer(dir);
  // Node's loader of ES modules alone adds a fifth to its start.
  writeFileSync(join(dir, "package.json"), '{ "type": "commonjs" }\n');
  return metafile;
}

/** A chunk's name, and those of all the chunks that load with it. */
function withImports(first, { outputs }) {
  const imports = new Map(Object.entries(outputs).map(([path, output]) => [basename(path), output.imports]));
  const found = new Set([first]);
  for (const name of found)
    for (const { path, kind, external } of imports.get(name))
      if (kind === "import-statement" && !external) found.add(basename(path));
  return [...found];
}

async function asFunction(module) {
  const { code } = await transform(module, {
    format: "cjs",
    platform: "node",
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "programUrl" },
    // V8 keeps a script's text in memory, at two bytes for each character if any is beyond Latin-1.
    legalComments: "eof",
    minifyWhitespace: true,
    lineLimit: 200,
  });
  // This is what an import by name becomes.
  const lazy = code.replace(/(?<=\bvar import_\w+=)require(?=\("node:)/g, "requireLater");
  return `(function (module, require, requireLater, programUrl) {"use strict";${lazy}\n})`;
}

/** An ordinary ES module, for other people's programs and bundlers. */
export async function buildSdk(dir) {
  await build({
    ...forNode,
    entryPoints: { sdk: "src/sdk/index.ts" },
    chunkNames: "sdk-[name]-[hash]",
    outdir: dir,
    outExtension: { ".js": ".mjs" },
    splitting: true,
    alias,
    banner: {
      js: 'import { createRequire as __require_ } from "node:module"; const require = __require_(import.meta.url);',
    },
  });
}
