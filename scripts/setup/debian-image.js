import { createHash } from "node:crypto";
import { chmodSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { bootstrap } from "./bootstrap.js";
import { addLayer, usualPath, writeLayout } from "./oci-layout.js";
import { exists } from "./programs.js";
import { run } from "./run.js";

const home = resolve("node_modules/.cache/debian-image");
const recipe = createHash("sha256")
  .update(readFileSync(new URL(import.meta.url)))
  .digest("hex");

/** An OCI layout with one image, tagged `latest`. A change to this file makes it anew. */
export const debianImageDir = join(home, recipe.slice(0, 12));

const packages = ["ca-certificates", "git", "postgresql", "libatomic1"];

// Without its JIT module PostgreSQL interprets every query, and has no use for LLVM.
const leftOut = `
  /usr/share/doc/* /usr/share/man/* /usr/share/info/* /usr/share/locale/* /usr/share/i18n/* /usr/lib/*/gconv/*.so
  /usr/lib/*/libLLVM* /usr/lib/*/libz3* /usr/lib/postgresql/*/lib/bitcode/* /usr/lib/postgresql/*/lib/llvmjit*
`;

/** Builds the Debian image that tests pull. Where it cannot be built, those tests say that they cannot run. */
export function ensureDebianImage() {
  if (existsSync(debianImageDir) || !exists("mmdebstrap") || !exists("apt-config")) return;
  const work = mkdtempSync(join(tmpdir(), "coppice-debian-"));
  // For a normal user, mmdebstrap reads its settings under a subordinate id.
  chmodSync(work, 0o755);
  try {
    if (!buildDebian(work) || !assemble(work)) console.error("The tests' Debian image was not built.");
  } finally {
    rmSync(work, { recursive: true });
  }
}

function buildDebian(work) {
  return bootstrap(join(work, "debian.tar"), {
    packages,
    leftOut: leftOut.trim().split(/\s+/),
    hooks: ['chroot "$1" useradd --uid 1000 --create-home --shell /bin/bash dev'],
  });
}

/** Two uncompressed layers: Debian, and the Node that runs this. */
function assemble(work) {
  const draft = join(home, "draft");
  rmSync(home, { recursive: true, force: true });
  const node = ["--owner=0", "--group=0", "--transform=s,.*,usr/local/bin/node,", "-C", dirname(process.execPath)];
  if (!run(["tar", "-cf", join(work, "node.tar"), ...node, basename(process.execPath)])) return false;
  const layers = ["debian.tar", "node.tar"].map((name) => addLayer(draft, readFileSync(join(work, name))));
  writeLayout(draft, "latest", layers, { Env: [usualPath], Cmd: ["bash"] });
  renameSync(draft, debianImageDir);
  return true;
}
