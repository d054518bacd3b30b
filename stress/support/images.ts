import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { busyboxLayer } from "../../test/support/oci-layers.js";
import { ociArchive, writeLayout } from "../../test/support/oci-layout.js";
import { sh } from "../../test/support/server.js";

/** The bytes of an OCI archive. `image` is as `writeLayout` takes it. */
export function archiveOf(image) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-archive-"));
  try {
    return readFileSync(ociArchive(writeLayout(dir, image).dir, join(dir, "archive")));
  } finally {
    rmSync(dir, { recursive: true });
  }
}

export const busyboxArchive = () => archiveOf({ layers: [busyboxLayer()] });

/** After an import of busybox that failed: it left no name, and the next one gives an image that runs. */
export async function expectImportAnew(client, archive) {
  expect(await client.images.list()).toEqual([]);
  await client.images.import(archive, "box");
  const app = await client.create({ image: "box" });
  expect(await sh(app, "readlink /bin/sh")).toBe("busybox");
  await app.delete();
  await client.images.remove("box");
}
