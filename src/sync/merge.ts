import pLimit from "p-limit";
import { codeLimits } from "../contract/code.js";
import { joined } from "./bytes.js";
import type { Git } from "./git.js";
import type { Store } from "./store.js";
import type { Readiness } from "./texts.js";
import { idOf, modeOf, modes, type Version, type Versions } from "./versions.js";

/** What the markers of a conflict call each side. */
export interface Labels {
  ours: string;
  theirs: string;
}

export interface Sides {
  ours: Version;
  base: Version;
  theirs: Version;
}

export interface TextMerge {
  /** With the mode of ours. It is in the scratch. */
  version: Version;
  /** The version has markers. */
  conflicts: boolean;
  was: Readiness | undefined;
}

const sideNames = ["ours", "base", "theirs"] as const;
const atOnce = 4;

/** Merges lines, as git does. Gives nothing for a file that is no text, is too large, or lacks a side. */
export async function mergeTexts(store: Store, merges: Sides[], labels: Labels, git: Git = store.git) {
  const results: (TextMerge | undefined)[] = merges.map(() => undefined);
  const isFile = (version: Version) => version.startsWith("100");
  const sizes = await store.sizes(
    merges.flatMap((sides) =>
      sideNames
        .map((side) => sides[side])
        .filter(isFile)
        .map(idOf),
    ),
    git,
  );
  const fits = (version: Version) =>
    isFile(version) && (sizes.get(idOf(version)) ?? Infinity) <= codeLimits.mergedTextBytes;
  const numbers = [...merges.keys()].filter((number) => sideNames.every((side) => fits(merges[number]?.[side] ?? "")));
  if (numbers.length === 0) return results;

  const dir = store.newPath();
  const files: Versions = new Map();
  for (const number of numbers)
    for (const side of sideNames) files.set(`${number}.${side}`, `${modes.file} ${idOf(merges[number]?.[side] ?? "")}`);
  await store.site.call("makeDirectories", { paths: [dir] });
  await (await store.indexOf(files, git.with({ GIT_WORK_TREE: dir }, dir))).run(["checkout-index", "--all"]);
  const readiness = await store.site.call("prepareMerges", { dir, numbers, label: labels.ours });
  const texts = numbers.map((number, at) => ({ number, is: readiness[at] })).filter(({ is }) => is !== "binary");

  const there = store.git.with({}, dir);
  const named = ["-L", labels.ours, "-L", "base", "-L", labels.theirs];
  // Its exit code is the number of conflicts, up to 127.
  const conflicts = await pLimit(atOnce).map(texts, ({ number }) =>
    there.exitCode(["merge-file", ...named, ...sideNames.map((side) => `${number}.${side}`)], 127),
  );
  const merged = joined(
    texts.map(({ number }) => `${number}.ours`),
    "\n",
  );
  const ids = await there.lines(["hash-object", "-w", "--no-filters", "--stdin-paths"], merged);
  for (const [at, { number, is }] of texts.entries()) {
    const version = `${modeOf(merges[number]?.ours ?? "")} ${ids[at]}`;
    results[number] = { version, conflicts: conflicts[at] !== 0, was: is };
  }
  return results;
}
