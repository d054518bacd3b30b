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
import { dirname, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { bootstrap, suite } from "../setup/bootstrap.js";
import { addLayer } from "../setup/oci-layout.js";
import { exists } from "../setup/programs.js";
import { asLayer, epoch, pack } from "./archives.js";

const cache = resolve("node_modules/.cache/image");
const recipe = ["system.js", "archives.js", "../setup/bootstrap.js", "../setup/oci-layout.js"]
  .reduce((hash, name) => hash.update(readFileSync(new URL(name, import.meta.url))), createHash("sha256"))
  .update(process.version)
  .digest("hex");

/** The chart runs the API and the reservations as this user. */
const userId = 10_001;
const forWorkspaces = ["ca-certificates", "curl", "git", "libatomic1", "procps"];
const forPods = [...forWorkspaces, "catatonit", "crun", "nftables", "skopeo", "umoci", "util-linux"];
// The directories stay, since some packages fail to install without them. So do the licences.
const leftOut = ["/usr/share/doc/*.gz", "/usr/share/man/*.gz", "/usr/share/info/*.gz", "/usr/share/locale/*.mo"];

/**
 * The layers that take minutes to make: Debian with the sandbox's programs, and the workspaces' base image. They are
 * kept in the OCI layout `dir` until the recipe or Node changes, or `refresh` asks for Debian's newest packages.
 */
export function systemLayers({ refresh }) {
  const dir = join(cache, recipe.slice(0, 12));
  if (refresh || !existsSync(dir)) {
    if (!exists("mmdebstrap") || !exists("apt-config")) {
      throw new Error("The image is built on Debian, with mmdebstrap. Install it: sudo apt-get install mmdebstrap");
    }
    const work = mkdtempSync(join(tmpdir(), "coppice-image-"));
    chmodSync(work, 0o755);
    try {
      build(work, dir);
    } finally {
      rmSync(work, { recursive: true });
    }
  }
  return { dir, layers: JSON.parse(readFileSync(join(dir, "layers.json"), "utf8")) };
}

function build(work, dir) {
  writeFileSync(join(work, "node.tar"), nodeAndNpm(), { mode: 0o644 });
  const pods = debian(work, forPods, [`chroot "$1" useradd --uid ${userId} --home-dir /tmp coppice`]);
  mkdirSync(join(work, "opt/coppice"), { recursive: true });
  writeFileSync(join(work, "opt/coppice/base-image.tar.gz"), gzipSync(debian(work, forWorkspaces)));

  const draft = join(cache, "draft");
  rmSync(cache, { recursive: true, force: true });
  const layers = [addLayer(draft, pods, 6), addLayer(draft, pack(work, ["opt"]), 1)];
  writeFileSync(join(draft, "layers.json"), JSON.stringify(layers));
  renameSync(draft, dir);
}

/** Those that run this, without the settings that an installer may have put inside npm. */
function nodeAndNpm() {
  const prefix = dirname(dirname(process.execPath));
  const names = ["bin/node", "lib/node_modules/npm"];
  if (!names.every((name) => existsSync(join(prefix, name)))) {
    throw new Error(`The image takes ${names.join(" and ")} from ${prefix}. Build it with a Node from nodejs.org.`);
  }
  return pack(prefix, names, ["--exclude=npmrc", "--exclude=.npmrc", "--exclude=__pycache__"]);
}

function debian(work, packages, hooks = []) {
  const tar = join(work, "debian.tar");
  const sources = [
    `deb http://deb.debian.org/debian ${suite()} main`,
    `deb http://deb.debian.org/debian ${suite()}-updates main`,
    `deb http://deb.debian.org/debian-security ${suite()}-security main`,
  ];
  const common = [
    `tar-in ${join(work, "node.tar")} /usr/local`,
    'for name in npm npx; do ln -s ../lib/node_modules/npm/bin/$name-cli.js "$1/usr/local/bin/$name"; done',
    // It fails for a Node that needs libraries of its own, as conda's does.
    'chroot "$1" /usr/local/bin/node --version',
    // mmdebstrap takes these three from the machine.
    'cd "$1/etc" && rm -f hostname resolv.conf apt/sources.list apt/sources.list.d/* && touch hostname resolv.conf',
    `printf '%s\\n' ${sources.map((line) => `'${line}'`).join(" ")} >"$1/etc/apt/sources.list"`,
  ];
  const env = { SOURCE_DATE_EPOCH: String(epoch) };
  if (!bootstrap(tar, { packages, leftOut, hooks: [...common, ...hooks], env })) {
    throw new Error("mmdebstrap failed. It needs Debian's own apt sources, and root or subordinate ids.");
  }
  return asLayer(tar);
}
