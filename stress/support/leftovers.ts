import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "libsql";
import { expect } from "vitest";
import { layoutOf } from "../../src/sandbox/layout.js";
import { cgroupsOf } from "../../test/support/cgroups.js";
import { eventually } from "../../test/support/server.js";

/** From a copy: a connection that lingered here would spare the next server its journal's recovery. */
function rowsOf(home) {
  const copy = mkdtempSync(join(tmpdir(), "coppice-rows-"));
  for (const name of ["coppice.db", "coppice.db-wal"]) copyFileSync(join(home, name), join(copy, name));
  const db = new Database(join(copy, "coppice.db"));
  const column = (query) => db.prepare(query).raw().all().flat();
  try {
    const held = "from leases where ended_at_ms is null";
    const lists = column(`select layers from snapshots union select layers from templates union select layers ${held}`);
    const images = column(`select layer from images union select image_layer from templates
      union select image_layer from workspaces where deleted_at_ms is null`);
    return {
      guests: column(`select guest ${held}`),
      everyGuest: column("select guest from leases"),
      layers: [...lists.flatMap((list) => JSON.parse(list)), ...images.filter(Boolean)],
      jobs: column("select id from jobs"),
    };
  } finally {
    db.close();
    rmSync(copy, { recursive: true });
  }
}

/** For a server that has just started, or collected: the machine holds what the rows name, and no more. */
export function expectNoLeftovers(server) {
  return eventually(() => {
    const layout = layoutOf(server.home, server.mode);
    const inside = (path) => readdirSync(`/proc/${server.pid}/root${path}`).sort();
    const { guests, everyGuest, layers, jobs } = rowsOf(server.home);
    guests.sort();
    expect(inside(layout.layers), "layers").toEqual([...new Set(layers)].sort());
    expect(inside(layout.scratch), "scratch").toEqual([]);
    for (const dir of [layout.drafts, layout.bundles, layout.runtimeState]) expect(inside(dir), dir).toEqual(guests);
    expect(
      inside(layout.jobs).filter((id) => !jobs.includes(id)),
      "logs of no job",
    ).toEqual([]);
    const mounts = readFileSync(`/proc/${server.pid}/mountinfo`, "utf8").split("\n");
    expect(
      mounts.filter((line) => line.includes(layout.bundles)),
      "mounts",
    ).toEqual([]);
    expect(server.processes("\0-P\0"), "the keeper and the guests").toHaveLength(1 + guests.length);
    expect(server.processes("supervisor.js"), "supervisors").toHaveLength(1);
    const ended = new Set(everyGuest.filter((id) => !guests.includes(id)).map((id) => `coppice-${id}`));
    const cgroups = cgroupsOf(server.pid).flatMap((dir) => readdirSync(dir));
    expect(
      cgroups.filter((name) => ended.has(name)),
      "cgroups",
    ).toEqual([]);
  });
}
