import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codeLimits } from "../../contract/code.js";
import { bytesOf } from "./git.js";
import type { Scratch } from "./scratch.js";
import { same, type Version } from "./versions.js";

export type ConflictKind = "markers" | "binary" | "both_added" | "deleted_here" | "deleted_there" | "in_the_way";

/** What the local file becomes. With any conflict but markers, that is what it was. */
export interface Merged {
  version: Version | undefined;
  conflict?: ConflictKind;
}

type Side = Version | undefined;

const raw = ({ data }: Version) => data.toString("latin1");
const isText = ({ kind, data }: Version) =>
  kind !== "symlink" && data.length <= codeLimits.mergedTextBytes && !data.subarray(0, 8000).includes(0);
const labels = ["local", "pushed", "workspace"];

export const hasMarkers = (version: Side) =>
  version !== undefined && isText(version) && /^<{7} local\r?$.*^>{7} workspace\r?$/ms.test(raw(version));

export async function merge(scratch: Scratch, base: Side, ours: Side, theirs: Side): Promise<Merged> {
  if (same(ours, theirs) || same(base, theirs)) return { version: ours };
  if (same(base, ours)) return { version: theirs };
  if (!base) return { version: ours, conflict: "both_added" };
  if (!ours) return { version: ours, conflict: "deleted_here" };

  // A clone has LF where a checkout with autocrlf has CRLF.
  if (
    isText(ours) &&
    isText(base) &&
    /\r\n/.test(raw(ours)) &&
    !/(?<!\r)\n/.test(raw(ours)) &&
    /^[^\r]*\n[^\r\n]*$/.test(raw(base))
  ) {
    const crlf = (version: Version) => ({ ...version, data: bytesOf(raw(version).replace(/\r?\n/g, "\r\n")) });
    return merge(scratch, crlf(base), ours, theirs && isText(theirs) ? crlf(theirs) : theirs);
  }
  if (!theirs) return { version: ours, conflict: "deleted_there" };

  const sides = [ours, base, theirs];
  const kind = ours.kind === base.kind ? theirs.kind : ours.kind;
  if (sides.every((side) => side.kind !== "symlink")) {
    if (base.data.equals(ours.data)) return { version: { kind, data: theirs.data } };
    if (base.data.equals(theirs.data) || ours.data.equals(theirs.data)) return { version: { kind, data: ours.data } };
  }
  if (!sides.every(isText)) return { version: ours, conflict: "binary" };

  await Promise.all(sides.map(({ data }, at) => writeFile(join(scratch.dir, labels[at] as string), data)));
  // Its exit code is the number of conflicts, up to 127.
  const text = await scratch.git.run(["merge-file", "--stdout", ...labels], "", 127);
  const version = { kind, data: bytesOf(text) };
  return hasMarkers(version) ? { version, conflict: "markers" } : { version };
}
