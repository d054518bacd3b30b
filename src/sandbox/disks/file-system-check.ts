import { closeSync, mkdirSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { hasRedirects, type Identity, type Layout, overlayAttributes } from "../layout.js";
import { errorCode, O_PATH } from "../linux/libc.js";
import { detach, mount } from "../linux/mounts.js";
import { writeAttribute } from "../linux/xattrs.js";
import { removeTree } from "./remove-tree.js";

/** Tries the home's file system as the writable layer of an overlay, and says why it will not do. */
export async function checkFileSystem(layout: Layout, identity: Identity): Promise<void> {
  const dir = mkdtempSync(join(layout.scratch, "check-"));
  const fd = openSync(dir, O_PATH);
  const at = (name: string) => `/proc/self/fd/${fd}/${name}`;
  let cause = "it has no extended attributes";
  try {
    for (const name of ["lower", "upper", "work", "merged", "marked"]) mkdirSync(at(name));
    // Without these attributes overlayfs mounts all the same, and later brings deleted directories back.
    writeAttribute(Buffer.from(at("marked")), `${overlayAttributes(identity)}opaque`, Buffer.from("y"));
    cause = "the kernel refuses to mount an overlay on it";
    const options = `lowerdir=${at("lower")},upperdir=${at("upper")},workdir=${at("work")}`;
    mount("overlay", at("merged"), "overlay", 0, hasRedirects(identity) ? options : `${options},userxattr`);
    await detach(at("merged"));
  } catch (error) {
    if (errorCode(error) === "ENOSPC") throw error;
    throw new Error(
      `The file system of ${layout.home} (${typeOf(fd)}) cannot hold workspaces: ${cause} (${errorCode(error)}). ` +
        "Set COPPICE_HOME to a directory on ext4, XFS or Btrfs; in a container, on a volume.",
    );
  } finally {
    closeSync(fd);
    await removeTree(dir);
  }
}

function typeOf(fd: number): string | undefined {
  const id = /^mnt_id:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, "utf8"))?.[1];
  return new RegExp(`^${id} .* - (\\S+)`, "m").exec(readFileSync("/proc/self/mountinfo", "utf8"))?.[1];
}
