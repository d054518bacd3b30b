import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

export const usualPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const digestOf = (content) => `sha256:${createHash("sha256").update(content).digest("hex")}`;
export const blobPath = ({ digest }) => `blobs/${digest.replace(":", "/")}`;

function addBlob(dir, type, content) {
  const blob = { mediaType: `application/vnd.oci.image.${type}`, digest: digestOf(content), size: content.length };
  mkdirSync(join(dir, "blobs/sha256"), { recursive: true });
  writeFileSync(join(dir, blobPath(blob)), content);
  return blob;
}

/** Stores a tar in the OCI layout `dir`, with gzip at `level` if that is given. */
export function addLayer(dir, tar, level) {
  const blob = level ? addBlob(dir, "layer.v1.tar+gzip", gzipSync(tar, { level })) : addBlob(dir, "layer.v1.tar", tar);
  return { blob, diffId: level ? digestOf(tar) : blob.digest };
}

/** Makes `dir` a layout with one image, of these layers, bottom first. Returns the image's digest. */
export function writeLayout(dir, tag, layers, settings) {
  const json = (type, value) => addBlob(dir, `${type}.v1+json`, Buffer.from(JSON.stringify(value)));
  const config = json("config", {
    os: "linux",
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    config: settings,
    rootfs: { type: "layers", diff_ids: layers.map(({ diffId }) => diffId) },
  });
  const mediaType = "application/vnd.oci.image.manifest.v1+json";
  const manifest = json("manifest", { schemaVersion: 2, mediaType, config, layers: layers.map(({ blob }) => blob) });
  const manifests = [{ ...manifest, annotations: { "org.opencontainers.image.ref.name": tag } }];
  writeFileSync(join(dir, "index.json"), JSON.stringify({ schemaVersion: 2, manifests }));
  writeFileSync(join(dir, "oci-layout"), JSON.stringify({ imageLayoutVersion: "1.0.0" }));
  return manifest.digest;
}
