import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Resources } from "../machine.js";
import type { Gauge } from "../supervisor/protocol.js";
import { type Hierarchy, namespaceOf } from "./hierarchy.js";
import { controllers, gaugeFiles, resourceOf } from "./knobs.js";

/** The runtime starts inside the cgroups, so that nothing of a guest ever runs outside them. */
const joinThenRun = 'while [ "$1" != -- ]; do echo 0 >"$1" || exit; shift; done; shift; exec "$@"';

/** Guests' limits on memory, CPU and processes. A guest gets cgroups only once it has a limit. */
export class Cgroups {
  private readonly usable: Hierarchy[];
  private readonly enforced: (keyof Resources)[];
  readonly unenforced: (keyof Resources)[];

  constructor(private readonly all: Hierarchy[]) {
    this.usable = all.filter((hierarchy) => hierarchy.isUsable());
    this.enforced = this.usable.flatMap((hierarchy) => hierarchy.controllers.map((each) => resourceOf[each]));
    this.unenforced = controllers.map((each) => resourceOf[each]).filter((name) => !this.enforced.includes(name));
  }

  /** Resolves to whether the guest's cgroups are new. */
  async limit(guest: string, resources: Resources): Promise<boolean> {
    const before = this.of(guest).length;
    if (this.enforced.some((name) => resources[name] !== null))
      for (const hierarchy of this.usable) await hierarchy.make(guest);
    const made = this.of(guest);
    for (const hierarchy of made) await hierarchy.set(guest, resources);
    return made.length > before;
  }

  /** Takes in the processes of a guest that ran before it had a limit. */
  async gather(guest: string, initPid: number): Promise<void> {
    const namespace = namespaceOf(initPid, "pid");
    if (!namespace) return;
    const members = () =>
      readdirSync("/proc").filter((name) => /^\d+$/.test(name) && namespaceOf(name, "pid") === namespace);
    for (const hierarchy of this.of(guest)) await hierarchy.gather(guest, () => members().map(Number));
  }

  /** Counts a process of Coppice's own against the guest's memory and CPU. In cgroup v2 its threads count too. */
  async charge(guest: string, pid: number): Promise<void> {
    for (const hierarchy of this.of(guest))
      if (hierarchy.controllers.some((each) => each !== "pids")) await hierarchy.gather(guest, () => [pid]);
  }

  /** The command line that runs `argv` in the guest's cgroups. */
  within(guest: string, argv: string[]): string[] {
    const doors = this.of(guest).map((hierarchy) => hierarchy.doorOf(guest));
    return doors.length > 0 ? ["/bin/sh", "-c", joinThenRun, "sh", ...doors, "--", ...argv] : argv;
  }

  /** Also for a guest with no cgroups yet, which may get them while a job runs. */
  gauges(guest: string): Gauge[] {
    return this.all.flatMap((hierarchy) =>
      hierarchy.controllers.flatMap((controller) => {
        if (controller === "cpu") return [];
        const { events, line, limit } = gaugeFiles(controller, hierarchy.version);
        const dir = hierarchy.dirOf(guest);
        return [{ resource: resourceOf[controller], events: join(dir, events), line, limit: join(dir, limit) }];
      }),
    );
  }

  async remove(guest: string): Promise<void> {
    for (const hierarchy of this.all) await hierarchy.remove(guest);
  }

  private of(guest: string): Hierarchy[] {
    return this.all.filter((hierarchy) => existsSync(hierarchy.dirOf(guest)));
  }
}
