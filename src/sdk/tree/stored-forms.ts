import { joined } from "../../sync/bytes.js";
import { type Changes, idOf, isSymlink, revise, sideOf } from "../../sync/versions.js";
import type { LocalTree } from "./local-tree.js";

/**
 * A workspace lacks the user's filters, so where it checks out a version that was never pushed as a file, it gets what
 * git stores: ciphertext, or an LFS pointer. This turns each such version into what the user's git would check out.
 */
export async function smudgeStoredForms(tree: LocalTree, changes: Changes): Promise<void> {
  const { top, store } = tree;
  if (!top || changes.size === 0) return;
  const answers = await top.git.list(["check-attr", "-z", "--stdin", "filter"], joined(changes.keys()));
  const filtered = new Set(
    answers.filter((_, at) => at % 3 === 0 && !/^(unspecified|unset|set)$/.test(answers[at + 2] ?? "")),
  );
  if (filtered.size === 0) return;
  const ofUser = store.git.with({ GIT_OBJECT_DIRECTORY: top.objects, GIT_ALTERNATE_OBJECT_DIRECTORIES: "" });
  const sides = (["before", "after"] as const).map((side) => ({ side, versions: sideOf(changes, side) }));
  for (const { side, versions } of sides) {
    const files = [...versions].filter(([path, version]) => filtered.has(path) && version && !isSymlink(version));
    const stored = await store.sizes(
      files.map(([, version]) => idOf(version)),
      ofUser,
    );
    const forms = await tree.checkedOut(new Map(files.filter(([, version]) => stored.has(idOf(version)))));
    for (const [path, version] of forms) if (changes.has(path)) revise(changes, path, { [side]: version });
  }
}
