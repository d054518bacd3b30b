import * as fs from "node:fs";
import { list, read, remove, save } from "./files.js";
import { statOf, versionOf } from "./look.js";
import { idOf, type Version } from "./versions.js";

/** A file that a program wrote to while it was being replaced, or afterwards through an old descriptor. */
export interface LateWrite {
  path: string;
  /** Where those bytes are. */
  copy: string;
}

/** Some disks round a file's time down by this much. */
const clockSlackMs = 2000;
const rescuedMs = 30 * 86_400_000;

/**
 * The files that one run moved out of the way, named by the numbers of its writes. They are moved and not deleted,
 * since a program may still have one open.
 */
export class Displaced {
  readonly dir: string;

  constructor(shelf: string, run: number) {
    this.dir = `${shelf}/${run}`;
  }

  /** `expected` is what each should hold. */
  open(expected: [path: string, version: Version][]): void {
    save({ path: `${this.dir}/list`, data: JSON.stringify(expected) });
  }

  fileOf(number: number): string {
    return `${this.dir}/${number}`;
  }

  /** Has the next sweep name this one, whatever it holds. */
  flag(number: number): void {
    fs.writeFileSync(`${this.fileOf(number)}.flag`, "");
  }
}

/** Names and keeps the displaced files that were written to, and deletes the others once they are `graceMs` old. */
export function sweepDisplaced(shelf: string, graceMs: number): LateWrite[] {
  const late: LateWrite[] = [];
  const rescued = `${shelf}/late`;
  for (const name of list({ path: rescued }))
    if ((statOf(`${rescued}/${name}`)?.ctimeMs ?? 0) < Date.now() - rescuedMs)
      remove({ paths: [`${rescued}/${name}`] });

  for (const run of list({ path: shelf }).filter((name) => /^\d+$/.test(name))) {
    const dir = `${shelf}/${run}`;
    const expected: [string, Version][] = JSON.parse(read({ path: `${dir}/list` })?.toString() ?? "[]");
    const names = new Set(list({ path: dir }));
    for (const name of names) {
      const [path, version] = expected[Number(name)] ?? [];
      const stats = path === undefined ? undefined : statOf(`${dir}/${name}`);
      if (path === undefined || !stats) continue;
      const isWritten =
        stats.mtimeMs > Number(run) - clockSlackMs && idOf(versionOf(`${dir}/${name}`, stats)) !== idOf(version ?? "");
      if (!isWritten && !names.has(`${name}.flag`)) continue;
      const copy = `${rescued}/${run}-${name}`;
      fs.mkdirSync(rescued, { recursive: true });
      fs.renameSync(`${dir}/${name}`, copy);
      late.push({ path, copy });
    }
    if (Number(run) + graceMs <= Date.now() || names.size <= 1) remove({ paths: [dir] });
  }
  return late;
}
