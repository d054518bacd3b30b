import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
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
    if (!bootstrap(work) || !assemble(work)) console.error("The tests' Debian image was not built.");
  } finally {
    rmSync(work, { recursive: true });
  }
}

const output = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).split("\n").filter(Boolean);

/** The machine's sources of Debian itself, as apt last read them. */
function debianSources() {
  const format = ["--format", "deb $(REPO_URI) $(RELEASE) main"];
  return output("apt-get", "indextargets", ...format, "Created-By: Packages", "Origin: Debian", "Component: main");
}

function bootstrap(work) {
  const isRoot = process.getuid() === 0;
  if (isRoot && debianSources().length === 0) run(["apt-get", "update"]);
  const sources = [...new Set(debianSources())];
  if (sources.length === 0) return false;
  const settings = output("apt-config", "dump").filter((line) => /^Acquire::(https?::|Check-|Retries)/i.test(line));
  writeFileSync(join(work, "apt.conf"), `${settings.join("\n")}\n`);
  writeFileSync(join(work, "sources.list"), `${sources.join("\n")}\n`);
  const excluded = leftOut.trim().split(/\s+/);
  const command = [
    "mmdebstrap",
    "--variant=apt",
    `--include=${packages.join(",")}`,
    `--aptopt=${join(work, "apt.conf")}`,
    "--dpkgopt=force-unsafe-io",
    ...excluded.map((pattern) => `--dpkgopt=path-exclude=${pattern}`),
    '--customize-hook=chroot "$1" useradd --uid 1000 --create-home --shell /bin/bash dev',
    // The machine's proxy is no part of the image.
    '--customize-hook=rm "$1/etc/apt/apt.conf.d/99mmdebstrap" "$1/etc/dpkg/dpkg.cfg.d/99mmdebstrap"',
    /^VERSION_CODENAME="?(\w+)/m.exec(readFileSync("/etc/os-release", "utf8"))?.[1] ?? "stable",
    join(work, "debian.tar"),
    join(work, "sources.list"),
  ];
  // Its mounts end with it, however it ends.
  return run(isRoot ? ["unshare", "--mount", ...command] : command);
}

/** Two uncompressed layers: Debian, and the Node that runs this. */
function assemble(work) {
  const draft = join(home, "draft");
  rmSync(home, { recursive: true, force: true });
  mkdirSync(join(draft, "blobs/sha256"), { recursive: true });
  const node = ["--owner=0", "--group=0", "--transform=s,.*,usr/local/bin/node,", "-C", dirname(process.execPath)];
  if (!run(["tar", "-cf", join(work, "node.tar"), ...node, basename(process.execPath)])) return false;

  const blob = (type, content) => {
    const hash = createHash("sha256").update(content).digest("hex");
    writeFileSync(join(draft, "blobs/sha256", hash), content);
    return { mediaType: `application/vnd.oci.image.${type}`, digest: `sha256:${hash}`, size: content.length };
  };
  const json = (type, value) => blob(`${type}.v1+json`, Buffer.from(JSON.stringify(value)));
  const layers = ["debian.tar", "node.tar"].map((name) => blob("layer.v1.tar", readFileSync(join(work, name))));
  const config = json("config", {
    os: "linux",
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    config: { Env: ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], Cmd: ["bash"] },
    rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
  });
  const mediaType = "application/vnd.oci.image.manifest.v1+json";
  const manifest = json("manifest", { schemaVersion: 2, mediaType, config, layers });
  const manifests = [{ ...manifest, annotations: { "org.opencontainers.image.ref.name": "latest" } }];
  writeFileSync(join(draft, "index.json"), JSON.stringify({ schemaVersion: 2, manifests }));
  writeFileSync(join(draft, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
  renameSync(draft, debianImageDir);
  return true;
}
