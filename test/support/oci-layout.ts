import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { Header, Pax } from "tar";

export const hostArchitecture = process.arch === "x64" ? "amd64" : process.arch;
export const otherArchitecture = hostArchitecture === "amd64" ? "arm64" : "amd64";

const types = {
  file: "File",
  directory: "Directory",
  symlink: "SymbolicLink",
  hardlink: "Link",
  character: "CharacterDevice",
  block: "BlockDevice",
  fifo: "FIFO",
};

export const whiteout = (path) => ({ path: join(dirname(path), `.wh.${basename(path)}`) });
export const opaque = (dir) => ({ path: `${dir}/.wh..wh..opq` });

/**
 * An entry is `{ path, type, content | source, target, mode, uid, gid, major, minor }`. Only `path` is needed, and it
 * is written as given. The type is "symlink" if there is a target, "directory" after a slash, and else "file".
 */
export function tarOf(entries) {
  const blocks = entries.flatMap(({ path, source, content = "", target, uid = 0, gid = 0, ...entry }) => {
    const type = entry.type ?? (target ? "symlink" : path.endsWith("/") ? "directory" : "file");
    const body = source ? readFileSync(source) : Buffer.from(content);
    const mode = entry.mode ?? { directory: 0o755, symlink: 0o777 }[type] ?? 0o644;
    const fields = { path, linkpath: target, uid, gid, size: body.length, mtime: new Date("2024-01-01") };
    const header = new Header({ ...fields, type: types[type], mode, devmaj: entry.major, devmin: entry.minor });
    const block = Buffer.alloc(512);
    // Header tidies a long path as it splits it, which a pax record does not.
    const needsPax = header.encode(block) || path.length >= 100;
    return [...(needsPax ? [new Pax(fields).encode()] : []), block, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

const digestOf = (content) => `sha256:${createHash("sha256").update(content).digest("hex")}`;

/**
 * Writes an OCI layout that holds one image, tagged `latest`, or one index if given a list of images. An image is
 * `{ layers, architecture, variant, os, gzip, ...config }`, with a config's own keys: `Env`, `User` and so on. A layer
 * is a list of entries, or a tar archive's bytes. Gives the topmost digest, and those of each image's parts.
 */
export function writeLayout(dir, imageOrImages) {
  mkdirSync(join(dir, "blobs/sha256"), { recursive: true });
  const blobFile = (digest) => join(dir, "blobs", digest.replace(":", "/"));
  const blob = (mediaType, content) => {
    const digest = digestOf(content);
    writeFileSync(blobFile(digest), content);
    return { mediaType, digest, size: Buffer.byteLength(content) };
  };
  const document = (kind, fields) => {
    const mediaType = `application/vnd.oci.image.${kind}.v1+json`;
    return blob(mediaType, JSON.stringify({ schemaVersion: 2, mediaType, ...fields }));
  };

  const images = [];
  const writeImage = ({ layers, architecture = hostArchitecture, variant, os = "linux", gzip = true, ...settings }) => {
    const platform = { architecture, os, variant };
    const tars = layers.map((layer) => (Buffer.isBuffer(layer) ? layer : tarOf(layer)));
    const type = "application/vnd.oci.image.layer.v1.tar";
    const stored = tars.map((tar) => (gzip ? blob(`${type}+gzip`, gzipSync(tar, { level: 1 })) : blob(type, tar)));
    const rootfs = { type: "layers", diff_ids: tars.map(digestOf) };
    const text = JSON.stringify({ ...platform, config: settings, rootfs });
    const config = blob("application/vnd.oci.image.config.v1+json", text);
    const manifest = document("manifest", { config, layers: stored });
    images.push({ digest: manifest.digest, config: config.digest, layers: stored.map(({ digest }) => digest) });
    return { ...manifest, platform };
  };

  const top = Array.isArray(imageOrImages)
    ? document("index", { manifests: imageOrImages.map(writeImage) })
    : writeImage(imageOrImages);
  const manifests = [{ ...top, annotations: { "org.opencontainers.image.ref.name": "latest" } }];
  writeFileSync(join(dir, "index.json"), JSON.stringify({ schemaVersion: 2, manifests }));
  writeFileSync(join(dir, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
  return { dir, digest: top.digest, images, blobFile };
}

export function ociArchive(layoutDir, file) {
  execFileSync("tar", ["-cf", file, "-C", layoutDir, "oci-layout", "index.json", "blobs"]);
  return file;
}

/** As `docker save` writes it. Of an index, it holds this machine's image. */
export function dockerArchive(layoutDir, file, name = "saved:latest") {
  const ends = [`oci:${layoutDir}`, `docker-archive:${file}:${name}`];
  execFileSync("skopeo", ["--insecure-policy", "copy", "--quiet", ...ends]);
  return file;
}
