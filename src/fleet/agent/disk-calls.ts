import { PassThrough } from "node:stream";
import pLimit from "p-limit";
import { logLines } from "../../core/backups/lines.js";
import type { Blobs } from "../../core/blobs/blobs.js";
import type { Locks } from "../../core/locks.js";
import type { Below, Machine } from "../../sandbox/machine.js";
import type { Handles } from "./handles.js";

/** A bundle is downloaded whole for each log in it, so it takes no more logs past this. */
const bundleBytes = 2 ** 20;
const fetching = pLimit(4);

export interface DiskParts {
  machine: Machine;
  handles: Handles;
  /** By guest or layer. */
  changes: Locks;
  blobs: Blobs;
  countFetched(bytes: number): void;
}

/** Drafts and layers, and their ways to and from the storage. */
export function diskCalls({ machine: { disks, processes }, handles, changes, blobs, countFetched }: DiskParts) {
  const requireAll = (layers: (string | null | undefined)[]) => {
    const [gone] = disks.missing(layers.flatMap((layer) => layer ?? []));
    if (gone) throw new Error(`the layer ${gone} is gone from the node's disk`);
  };
  return {
    seal: (guest: string) => changes.run(guest, () => disks.seal(guest)),
    hasChanges: (guest: string) => disks.hasChanges(guest),
    capture: (guest: string, layer: string, onlyOn: string | null) =>
      changes.run(guest, () => disks.capture(guest, layer, onlyOn)),
    merge: (layers: string[], into: string, below: Below) => disks.merge(layers, into, below),
    keepImage: (guest: string, layer: string) => changes.run(layer, () => disks.keepImage(guest, layer)),
    remove: (id: string) => changes.run(id, () => disks.remove(id)),
    setAside: (id: string) => changes.run(id, () => disks.setAside(id)),
    sizes: (ids: string[]) => disks.sizes(ids),
    pack(layers: string[], image: string | null, handle: number) {
      requireAll([...layers, image]);
      handles.open(handle, { source: disks.pack(layers, image) });
    },
    unpack(layer: string, isOwn: boolean, handle: number) {
      const sink = new PassThrough();
      handles.open(handle, { sink, close: () => sink.writableEnded || sink.destroy() });
      return disks.unpack(sink, layer, isOwn);
    },

    fetch: (layer: string, digest: string, bytes: number, key?: string) =>
      changes.run(layer, async () => {
        if (disks.missing([layer]).length === 0) return;
        await disks.remove(layer);
        await fetching(() => disks.unpack(blobs.get(digest, key), layer, true));
        countFetched(bytes);
      }),
    async send(layer: string, below: Below | null, key?: string) {
      // With a part of what lies below it gone, a layer would be packed as another.
      requireAll([layer, below?.image, ...(below?.layers ?? [])]);
      let leftOut = 0;
      const blob = await blobs.put(
        disks.packLayer(layer, below, () => leftOut++),
        key,
      );
      const [size_bytes = 0] = await disks.sizes([layer]);
      return { ...blob, size_bytes, leftOut, isEncrypted: Boolean(key) };
    },
    /** Sends the first of these logs as one blob, and says which. */
    async sendLogs(jobs: string[], key?: string) {
      const sent: string[] = [];
      async function* lines() {
        for (let bytes = 0; bytes < bundleBytes && sent.length < jobs.length; ) {
          const job = jobs[sent.length] as string;
          sent.push(job);
          for await (const line of logLines(processes, [job])) {
            bytes += line.length;
            yield line;
          }
        }
      }
      return { ...(await blobs.put(lines(), key)), jobs: sent, isEncrypted: Boolean(key) };
    },
  };
}
