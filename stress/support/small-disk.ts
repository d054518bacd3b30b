import { execFileSync, spawnSync } from "node:child_process";
import {
  appendFileSync,
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readlinkSync,
  rmSync,
  statfsSync,
  statSync,
  truncateSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const diskBytes = 224 * 2 ** 20;
const blockBytes = 4096;

export const mayMount = ![undefined, readlinkSync("/proc/self/ns/mnt")].includes(process.env.STRESS_HOST_NAMESPACE);

/** `kind` is ext4, on which even a directory takes a block, or tmpfs. */
export function smallDisk(kind) {
  if (!mayMount) throw new Error("This would mount a disk in the host's namespace.");
  const outer = mkdtempSync(join(tmpdir(), "coppice-disk-"));
  const [dir, image] = [join(outer, "mounted"), join(outer, "image")];
  const filler = join(dir, "filler");
  chmodSync(outer, 0o755);
  mkdirSync(dir);
  if (kind === "ext4") {
    const shape = ["-q", "-m0", `-b${blockBytes}`, "-N30000"];
    execFileSync("mkfs.ext4", [...shape, image, String(diskBytes / blockBytes)]);
    execFileSync("mount", ["-o", "loop", image, dir]);
  } else execFileSync("mount", ["-t", "tmpfs", "-o", `size=${diskBytes}`, "none", dir]);

  return {
    dir,
    /** Takes all of the room but for some blocks. */
    fill(blocks = 0) {
      appendFileSync(filler, "");
      // Until then, ext4 keeps back what was freed, and more than it needs for what was written.
      execFileSync("sync", ["--file-system", dir]);
      const { bavail, bsize } = statfsSync(dir);
      spawnSync("fallocate", [`--length=${statSync(filler).size + bavail * bsize}`, filler]);
      try {
        for (let left = diskBytes; left > 0; left -= blockBytes) appendFileSync(filler, Buffer.alloc(blockBytes));
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
      truncateSync(filler, Math.max(0, statSync(filler).size - blocks * blockBytes));
      execFileSync("sync", ["--file-system", dir]);
    },
    free() {
      rmSync(filler, { force: true });
      execFileSync("sync", ["--file-system", dir]);
    },
    close() {
      execFileSync("umount", ["--lazy", dir]);
      rmSync(outer, { recursive: true });
    },
  };
}
