import { readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

/** Builds the dashboard into `dir`: index.html, and assets/ with a gzipped copy of each text file. */
export async function buildWeb(dir) {
  const { metafile } = await build({
    entryPoints: { app: "web/main.tsx" },
    outdir: join(dir, "assets"),
    publicPath: "/assets",
    entryNames: "[name]-[hash]",
    bundle: true,
    splitting: true,
    minify: true,
    format: "esm",
    target: ["chrome123", "firefox128", "safari17.5"],
    loader: { ".woff2": "file", ".svg": "file" },
    metafile: true,
    logLevel: "warning",
  });
  const { outputs } = metafile;
  const paths = Object.keys(outputs);
  for (const path of paths.filter((path) => /\.(js|css)$/.test(path))) {
    writeFileSync(`${path}.gz`, gzipSync(readFileSync(path), { level: 9 }));
  }

  const entry = paths.find((path) => outputs[path].entryPoint === "web/main.tsx");
  const url = (path) => `/assets/${basename(path)}`;
  const needed = outputs[entry].imports.filter(({ kind }) => kind === "import-statement");
  const tags = [
    `<link rel="icon" href="${url(paths.find((path) => path.endsWith(".svg")))}">`,
    `<link rel="stylesheet" nonce="{nonce}" href="${url(outputs[entry].cssBundle)}">`,
    ...needed.map(({ path }) => `<link rel="modulepreload" href="${url(path)}">`),
    `<script type="module" src="${url(entry)}"></script>`,
  ];
  const page = readFileSync("web/index.html", "utf8").replace("<!-- built -->", tags.join("\n    "));
  writeFileSync(join(dir, "index.html"), page);
  return metafile;
}
