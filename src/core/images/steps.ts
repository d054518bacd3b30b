// How an image gets from a registry or an archive to an unpacked tree. Each step runs in a workshop.
import { createHash } from "node:crypto";
import { refusal } from "../../contract/errors.js";
import type { Reference } from "../../contract/image-terms.js";
import type { RegistryCredentials } from "../../contract/images.js";
import { count } from "../../contract/wording.js";
import { unpackedImage } from "../../sandbox/machine.js";
import { imageLayerId } from "../ids.js";
import type { Task } from "../task.js";
import { Config, forThisMachine, imageConfigOf, Manifest, read } from "./manifests.js";
import type { Workshop } from "./workshop.js";

/** In the guest's memory. */
const authFile = "/dev/shm/auth.json";
const prepare = `
for tool in skopeo umoci; do command -v $tool >/dev/null || { echo "missing tool: $tool" >&2; exit 1; }; done
mkdir /image`;

/** Where skopeo reads an image. */
export interface Source {
  /** In skopeo's form. */
  location: string;
  verifiesTls: boolean;
}

export interface Resolved extends Source {
  digest: string;
  bytes: number;
  /** umoci before 0.5 reads no zstd, and skopeo calls the layers of `docker save` gzipped though they are not. */
  needsGzip: boolean;
}

const skopeo = `REGISTRY_AUTH_FILE=${authFile} skopeo --insecure-policy`;
const digestOf = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;

export async function fromRegistry(
  workshop: Workshop,
  { registry, repository, tag, digest }: Reference,
  { username = "", password = "", identity_token }: RegistryCredentials,
  verifiesTls: boolean,
): Promise<Source> {
  const entry = { auth: Buffer.from(`${username}:${password}`).toString("base64"), identitytoken: identity_token };
  const auths = username || password || identity_token ? { [registry]: entry } : {};
  await workshop.run({ script: `${prepare}; cat >${authFile}`, input: [Buffer.from(JSON.stringify({ auths }))] });
  return { location: `docker://${repository}${digest ? `@${digest}` : `:${tag}`}`, verifiesTls };
}

export async function receiveArchive(workshop: Workshop, input: AsyncIterable<Buffer>): Promise<void> {
  await workshop.run({ script: `${prepare}; echo {} >${authFile}; cat >/image/archive`, input, onBytes() {} });
}

/** Docker 25 and later write both forms into one archive, and only the older one is sure to name a single image. */
const openArchive = `
cd /image; mkdir source
# Not kept in a file, which a full disk would leave empty.
said=$(tar -xf archive -C source --no-same-owner --no-same-permissions 2>&1) || {
  case $said in *'not look like'*) said='not an image';; esac
  printf '%s\\n' "$said" >&2; exit 1
}
if [ -f source/manifest.json ]; then
  # skopeo 1.9 misreads a gzipped one.
  head -c 512 archive | grep -qa ustar || tar -cf archive -C source .
  rm -rf source; printf docker-archive:/image/archive
elif [ -f source/index.json ]; then rm archive; printf oci:/image/source
else echo 'not an image' >&2; exit 1; fi`;

export async function fromArchive(workshop: Workshop): Promise<Source> {
  return { location: (await workshop.run({ script: openArchive, onBytes() {} })).toString(), verifiesTls: true };
}

/** Finds this machine's manifest. In a registry, the result names it by digest, since a tag can move meanwhile. */
export async function resolve(workshop: Workshop, source: Source, name: string): Promise<Resolved> {
  const inspect = (SOURCE: string, WHAT: string) =>
    workshop.run({
      script: `${skopeo} inspect $WHAT --tls-verify=${source.verifiesTls} "$SOURCE"`,
      env: { SOURCE, WHAT },
    });
  const fetchManifest = async (location: string) => {
    const bytes = await inspect(location, "--raw");
    const [digest, wanted] = [digestOf(bytes), location.split("@")[1]];
    if (wanted && wanted !== digest)
      throw refusal("image_damaged", { detail: `A digest is wrong: for ${wanted}, the registry sent ${digest}.` });
    return { digest, ...read(Manifest, bytes, "manifest") };
  };

  const top = await fetchManifest(source.location);
  const chosen = top.manifests ? forThisMachine(top.manifests, name) : top;
  const isRemote = source.location.startsWith("docker://");
  const location = isRemote ? `${source.location.replace(/@.*|:[^/:]*$/, "")}@${chosen.digest}` : source.location;
  const layers = (top.manifests && isRemote ? await fetchManifest(location) : top).layers ?? [];
  if (!top.manifests)
    forThisMachine([{ platform: read(Config, await inspect(location, "--config"), "configuration") }], name);
  return {
    ...source,
    location,
    digest: top.digest,
    bytes: layers.reduce((sum, { size }) => sum + Math.max(Math.round(size), 0), 0),
    needsGzip: layers.some(({ mediaType }) => !/^application\/vnd\.oci\..*\.tar(\+gzip)?$/.test(mediaType ?? "")),
  };
}

const layout = "/image/layout:image";

/** skopeo checks each blob against the manifest, and umoci each layer against the configuration. */
export async function unpack(workshop: Workshop, source: Resolved, name: string, idCount: number, task: Task) {
  const { location, verifiesTls, bytes: total_bytes, needsGzip } = source;
  const form = needsGzip
    ? "--dest-compress-format=gzip --dest-compress-level=1"
    : "--dest-oci-accept-uncompressed-layers";
  const isRemote = location.startsWith("docker://");
  const downloaded = (bytes: number) =>
    task.progress({ message: `Downloading ${name}`, done_bytes: Math.min(bytes, total_bytes), total_bytes });
  if (isRemote) downloaded(0);
  await workshop.run({
    script: `${skopeo} copy --quiet --remove-signatures ${form} --src-tls-verify=${verifiesTls} "$SOURCE" oci:${layout}
      rm -rf /image/archive /image/source ${authFile}`,
    env: { SOURCE: location },
    onBytes: isRemote ? downloaded : () => {},
  });
  // Before the unpacking, which is the step that a hostile layer could subvert.
  const config = read(Config, await workshop.run({ script: `skopeo inspect --config oci:${layout}` }), "configuration");
  forThisMachine([{ platform: config }], name);
  // umoci lets a manifest have fewer, and the digests of layers that never came would then name what is stored.
  const layers =
    read(Manifest, await workshop.run({ script: `skopeo inspect --raw oci:${layout}` }), "manifest").layers ?? [];
  const digests = config.rootfs.diff_ids ?? [];
  if (layers.length !== digests.length) {
    const detail = `The image has ${count(layers.length, "layer")}, and its configuration lists ${digests.length}.`;
    throw refusal("image_damaged", { detail });
  }

  task.progress({ message: `Unpacking ${name}` });
  const facts = await workshop.run({
    script: `umoci --log=error raw unpack ${idCount === 1 ? "--rootless" : ""} --image ${layout} ${unpackedImage}
      cd ${unpackedImage}
      [ -e usr ] || [ -L usr ] || mkdir usr
      has() { for dir in bin usr/bin usr/local/bin; do [ -L $dir ] || ! [ -L $dir/$1 -o -e $dir/$1 ] || return 0; done; false; }
      for program in sh git; do has $program || printf '%s ' $program; done
      ! has busybox || has coreutils || printf busybox; echo
      [ -L etc ] || [ -L etc/passwd ] || [ ! -f etc/passwd ] || head -c 65536 etc/passwd`,
    onBytes() {},
  });
  return { layer: imageLayerId(digests), config: imageConfigOf(config, facts.toString()) };
}
