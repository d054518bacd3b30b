import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { bindMount } from "../linux/mounts.js";
import { Hierarchy, serverLeaf } from "./hierarchy.js";
import { type Controller, controllers } from "./knobs.js";

const unified = "unified";

/**
 * Where a process's cgroups are, from its `cgroup` and `mountinfo` in /proc. Each is named `unified` for v2, or for v1
 * by the controllers that it has, such as `memory` or `cpu,pids`.
 */
export function findOwnCgroups(membership: string, mountinfo: string): Map<string, string> {
  const mounts = [...mountinfo.matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm)];
  const plain = (text = "") => text.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  const found = new Map<string, string>();
  for (const [, id, list = "", path = ""] of membership.matchAll(/^(\d+):([^:]*):(.*)$/gm)) {
    const wanted = controllers.filter((controller) => list.split(",").includes(controller));
    for (const [, root, point, type, options = ""] of mounts) {
      const fits = id === "0" ? type === "cgroup2" : wanted.some((each) => options.split(",").includes(each));
      // A container may have only its own part of the tree mounted.
      const below = relative(plain(root), id === "0" ? path.replace(new RegExp(`/${serverLeaf}$`), "/") : path);
      const isOutside = [below, path].some((each) => each.split("/").includes(".."));
      const name = id === "0" ? unified : wanted.join(",");
      if (fits && !isOutside && !found.has(name)) found.set(name, join(plain(point), below));
    }
  }
  return found;
}

/**
 * Shows the server's own cgroups under `dir`, and nothing above them. There they stay writable once the runtime is kept
 * out of /sys/fs/cgroup, and a later server finds its guests' cgroups wherever it was started itself.
 */
export function mountOwnCgroups(dir: string): void {
  const read = (name: string) => (existsSync(`/proc/self/${name}`) ? readFileSync(`/proc/self/${name}`, "utf8") : "");
  for (const [name, source] of findOwnCgroups(read("cgroup"), read("mountinfo"))) {
    if (!existsSync(join(source, "cgroup.procs"))) continue;
    mkdirSync(join(dir, name), { recursive: true, mode: 0o700 });
    bindMount(source, join(dir, name), 0);
  }
}

/** Those under `dir` that have a controller which Coppice uses. */
export function hierarchiesIn(dir: string): Hierarchy[] {
  return (existsSync(dir) ? readdirSync(dir) : []).flatMap((name) => {
    const path = join(dir, name);
    const offered = name === unified ? readFileSync(join(path, "cgroup.controllers"), "utf8") : name;
    const had = offered.split(/[\s,]/).filter((each): each is Controller => controllers.includes(each as Controller));
    return had.length > 0 ? [new Hierarchy(path, name === unified ? 2 : 1, had)] : [];
  });
}
