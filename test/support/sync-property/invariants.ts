// What must hold after an operation. `before` and `after` are looks at its target, and `source` is one at the other side.

import { expect } from "vitest";
import { savingSuffix } from "./disturbances.js";
import { isBelow } from "./oracle.js";
import { marksIn } from "./tree.js";

export const isIgnored = (path) => /\.log(\/|$)/.test(path);
export const seenByGit = (files) =>
  new Map([...files].filter(([path]) => !isIgnored(path) && !path.endsWith(savingSuffix)));
export const placedMarks = (files) =>
  [...files].flatMap(([path, version]) => marksIn(version).map((mark) => [path, mark]));
export const allMarks = (files) => new Set(placedMarks(files).map(([, mark]) => mark));
export const isNear = (paths, path) =>
  [...paths].some((other) => other === path || isBelow(path, other) || isBelow(other, path));

/** A mark may go only because the source has seen it and taken it out. Gives the paths at which that happened. */
export function expectNothingLost({ written, after, copies, source, heard }) {
  const kept = new Set([...allMarks(after.files), ...marksIn(copies)]);
  const gone = written.filter(([, mark]) => !kept.has(mark));
  const isInSource = (path, mark) => (source.hidden.get(path) ?? marksIn(source.files.get(path))).includes(mark);
  const lost = gone.filter(([path, mark]) => !heard.has(mark) || isInSource(path, mark));
  expect(lost, "bytes were lost").toEqual([]);
  return gone.map(([path]) => path);
}

/** What the target has never had is in its files now, or in a copy beside them. */
export function expectArrival({ source, after, had, excused }) {
  const there = allMarks(after.files);
  const missing = placedMarks(seenByGit(source.files)).filter(
    ([path, mark]) => !had.has(mark) && !there.has(mark) && !excused.includes(path),
  );
  expect(missing, "work did not arrive").toEqual([]);
}

/** Markers never nest in those of an earlier run, unless the source's own text had some. */
export function expectOneSetOfMarkers({ before, after, source }) {
  const nests = (version) => /^(<{7} \S+)(?:(?!^>{7} ).)*^\1/ms.test(version?.slice(7) ?? "");
  const hadAny = [...source.files.values()].some((version) => version.includes("<<<<<<< "));
  const nested = [...after.files].filter(([path, version]) => nests(version) && !nests(before.files.get(path)));
  if (!hadAny) expect(nested, "markers nest").toEqual([]);
}

export function expectNoDrafts({ files }) {
  expect(
    [...files.keys()].filter((path) => path.includes(".coppice-")),
    "drafts were left",
  ).toEqual([]);
}

/** After a push without force, git's state is still that of whoever works in the workspace. */
export function expectGitStateKept({ before, after, heard, ownBranches }) {
  for (const [name, old] of Object.entries(before.repositories)) {
    const now = after.repositories[name];
    const own = (marks) => marks.filter((mark) => !heard.has(mark));
    expect([now.stash, now.operation], "the stash or the operation in progress changed").toEqual([
      old.stash,
      old.operation,
    ]);
    expect(now.staged, "staged work left the index").toEqual(expect.arrayContaining(own(old.staged)));
    expect(marksIn(now.commits.join()), "a commit was dropped").toEqual(
      expect.arrayContaining(own(marksIn(old.commits.join()))),
    );
    if (old.operation)
      expect([now.head, now.index], "git's state changed under an operation").toEqual([old.head, old.index]);
    if (ownBranches.has(old.branch)) expect(now.branch, "the workspace left its branch").toBe(old.branch);
  }
}

/** Each of the user's branches is on some ref of the workspace, even after a refusal. */
export function expectRefsArrived({ source, after }) {
  const tips = ({ commits }, pattern) => commits.filter((line) => pattern.test(line)).map((line) => line.slice(0, 40));
  expect(tips(after.repositories["."], /./), "the user's commits did not arrive").toEqual(
    expect.arrayContaining(tips(source.repositories["."], /\brefs\/heads\//)),
  );
}
