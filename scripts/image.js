// Builds the fleet's image as an OCI archive, with no container engine, and prints its digest.
//   npm run image -- [--refresh] [FILE]
//   --refresh  fetch Debian's packages again
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { pack } from "./image/archives.js";
import { systemLayers } from "./image/system.js";
import { addLayer, blobPath, usualPath, writeLayout } from "./setup/oci-layout.js";

const nativePackages = ["koffi", "@koromix", "libsql", "@libsql", "@neon-rs", "detect-libc"];

function program(root) {
  const dir = join(root, "opt/coppice");
  execFileSync(process.execPath, ["scripts/build.js", join(dir, "dist")], { stdio: ["ignore", 2, 2] });
  for (const name of ["package.json", "LICENSE", ...nativePackages.map((name) => `node_modules/${name}`)]) {
    cpSync(name, join(dir, name), { recursive: true, filter: (path) => !path.endsWith("-musl") });
  }
  mkdirSync(join(root, "usr/local/bin"), { recursive: true });
  symlinkSync("/opt/coppice/dist/coppice.js", join(root, "usr/local/bin/coppice"));
  return pack(root, ["opt", "usr"]);
}

function buildImage(work) {
  const { values, positionals } = parseArgs({ allowPositionals: true, options: { refresh: { type: "boolean" } } });
  const file = resolve(process.env.INIT_CWD ?? "", positionals[0] ?? "coppice-image.tar");
  process.chdir(fileURLToPath(new URL("..", import.meta.url)));
  const { version } = JSON.parse(readFileSync("package.json", "utf8"));

  const system = systemLayers(values);
  const layout = join(work, "layout");
  const layers = [...system.layers, addLayer(layout, program(join(work, "root")), 1)];
  const digest = writeLayout(layout, version, layers, {
    Env: [usualPath, "LANG=C.UTF-8"],
    // Guests and their supervisor are left to PID 1, which must reap them.
    Entrypoint: ["/usr/bin/catatonit", "--", "coppice"],
    Cmd: ["serve"],
  });
  for (const { blob } of system.layers) symlinkSync(join(system.dir, blobPath(blob)), join(layout, blobPath(blob)));
  execFileSync("tar", ["--dereference", "-cf", file, "-C", layout, "oci-layout", "index.json", "blobs"]);
  console.error(`Wrote ${file}`);
  console.log(digest);
}

const work = mkdtempSync(join(tmpdir(), "coppice-image-"));
try {
  buildImage(work);
} catch (error) {
  console.error(`coppice: ${error.message}`);
  process.exitCode = 1;
} finally {
  rmSync(work, { recursive: true });
}
