import type { Base } from "./base.js";
import type { GuestTree } from "./guest-tree.js";

export type Marked = NonNullable<Base["marked"]>;

/** The conflicts that a push or a merge has marked, and whose markers are still in the files. Git knows nothing of them. */
export async function stillMarked({ site, root }: GuestTree, marked: Marked = []): Promise<Marked> {
  const left: Marked = [];
  for (const label of new Set(marked.map((each) => each.label))) {
    const paths = [...new Set(marked.filter((each) => each.label === label).map(({ path }) => path))];
    for (const path of await site.call("marked", { root, paths, label })) left.push({ path, label });
  }
  return left;
}
