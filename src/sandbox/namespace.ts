import { closeSync, existsSync, mkdirSync, openSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { mountOwnCgroups } from "./cgroups/own-cgroups.js";
import { checkFileSystem } from "./disks/file-system-check.js";
import { holdNamespaces } from "./keeper.js";
import type { Identity, Layout } from "./layout.js";
import { errorCode } from "./linux/libc.js";
import { attribute, bindMount, MS_NODEV, MS_NOSUID, makeReadOnly, mount } from "./linux/mounts.js";
import type { Programs } from "./programs.js";

export interface Prepared {
  /** The lowest layer of a guest's /usr. */
  usr: string;
  /** Whether the guest's root owns what the host's root owns there, and so can change it. */
  usrIsWritable: boolean;
}

/** Makes the mounts that all guests depend on. Call it only in the keeper's namespace, where they last. */
export async function prepareNamespace(layout: Layout, identity: Identity, programs: Programs): Promise<Prepared> {
  for (const dir of [layout.jobs, layout.layers, layout.drafts, layout.images, layout.scratch]) {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
  }
  const ready = join(layout.run, "ready");
  if (!existsSync(ready)) {
    await checkFileSystem(layout, identity);
    mkdirSync(layout.run, { recursive: true, mode: 0o755 });
    mount("tmpfs", layout.run, "tmpfs", MS_NOSUID | MS_NODEV, "mode=711");
    for (const dir of [layout.bundles, layout.runtimeState]) mkdirSync(dir, { mode: 0o711 });
    for (const dir of [layout.launches, layout.hostUsr, layout.diskView])
      mkdirSync(dir, { recursive: true, mode: 0o700 });
    const { noSymlinks, noDevices, noSetuid, noExec } = attribute;
    bindMount(layout.disk, layout.diskView, noSymlinks | noDevices | noSetuid | noExec);
    mountOwnCgroups(layout.cgroups);
    keepRuntimeOutOfCgroups(programs.runtime);
    if (identity.mode === "root") await mapUsr(layout, identity, programs);
    writeFileSync(ready, "");
  }
  const usrIsWritable = existsSync(join(layout.hostUsr, "bin"));
  return { usr: usrIsWritable ? layout.hostUsr : "/usr", usrIsWritable };
}

function keepRuntimeOutOfCgroups(runtime: string): void {
  // runc has no switch for this, but in rootless mode it does without cgroups that it cannot write.
  if (basename(runtime) === "runc") makeReadOnly("/sys/fs/cgroup");
  // crun 1.8 refuses to start on a hybrid layout, even when told to leave cgroups alone.
  else if (existsSync("/sys/fs/cgroup/unified/cgroup.procs")) mount("tmpfs", "/sys/fs/cgroup/unified", "tmpfs", 0, "");
  // Nor does it start with nothing mounted there. An empty tmpfs passes for v1.
  else if (existsSync("/sys/fs/cgroup") && readdirSync("/sys/fs/cgroup").length === 0)
    mount("tmpfs", "/sys/fs/cgroup", "tmpfs", 0, "");
}

async function mapUsr(layout: Layout, { firstId, idCount }: Identity, programs: Programs): Promise<void> {
  const { pid } = await holdNamespaces(programs, ["--user"]);
  let namespace: number | undefined;
  try {
    for (const map of ["uid_map", "gid_map"]) writeFileSync(`/proc/${pid}/${map}`, `0 ${firstId} ${idCount}\n`);
    namespace = openSync(`/proc/${pid}/ns/user`, "r");
    bindMount("/usr", layout.hostUsr, attribute.idMap | attribute.readOnly, namespace);
  } catch (error) {
    // Not every file system can be id-mapped, nor one that an outer user namespace has mounted. Guests then get /usr as a
    // normal user's guests do.
    const { syscall } = error as NodeJS.ErrnoException;
    if (syscall !== "mount_setattr" || !["EINVAL", "EPERM"].includes(errorCode(error) ?? "")) throw error;
  } finally {
    if (namespace !== undefined) closeSync(namespace);
    process.kill(pid, "SIGKILL");
  }
}
