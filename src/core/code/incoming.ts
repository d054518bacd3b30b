import type { PushRequest } from "../../contract/code-schemas.js";
import { refusal } from "../../contract/errors.js";
import { type Bytes, textOf } from "../../sync/bytes.js";
import { GitFailed } from "../../sync/git.js";
import { isSafe } from "../../sync/paths.js";
import { versionsIn } from "../../sync/repository.js";
import type { Store } from "../../sync/store.js";
import { type Changes, idOf, parseTreeChanges, type Versions, versionPattern } from "../../sync/versions.js";
import type { Base } from "./base.js";

/** What a push's pack holds. */
export interface Incoming {
  tree: string;
  /** Since the last push. */
  changes: Changes;
  /** The workspace's versions that the user has applied. */
  applied: Versions;
  /** Files that the user's sparse checkout leaves out, and those that it no longer does. */
  hidden: Set<string>;
  revealed: Versions;
  /** What the store must keep of it. */
  objects: string[];
}

const invalid = (detail: string) => refusal("invalid_pack", { detail });
const asInvalid = (error: unknown) => Promise.reject(error instanceof GitFailed ? invalid(error.message) : error);

export const receivePush = (store: Store, pack: Bytes) => store.receive(pack).catch(asInvalid);

export const readIncoming = (store: Store, old: Base, request: PushRequest) =>
  read(store, old, request).catch(asInvalid);

async function read(store: Store, old: Base, { files, ...request }: PushRequest): Promise<Incoming> {
  const listIn = (blob: string | undefined) => (blob ? store.git.list(["cat-file", "blob", blob]) : []);
  const [fields, hiddenList, wereHidden, appliedList, described] = await Promise.all([
    store.git.list(["diff-tree", "-r", "-t", "-z", "--raw", old.tree, `${files}^{tree}`]),
    listIn(request.hidden),
    listIn(old.hidden),
    listIn(request.applied),
    request.repositories && request.repositories !== old.repositories
      ? store.git.list(["ls-tree", "-rtz", request.repositories])
      : [],
  ]);
  const { changes, trees } = parseTreeChanges(fields);
  const applied: Versions = new Map(
    appliedList.map((entry) => [entry.slice(48), entry.startsWith("000000") ? "" : entry.slice(0, 47)]),
  );
  for (const [path, version] of [...applied, ...Array.from(changes, ([path, { after }]) => [path, after] as const)])
    if (!isSafe(path) || !versionPattern.test(version))
      throw invalid(`No file can be pushed as ${JSON.stringify(textOf(path))}.`);

  const hidden = new Set(hiddenList);
  const shown = await versionsIn(
    store.git,
    files,
    wereHidden.filter((path) => !hidden.has(path)),
  );
  const revealed = new Map([...shown].filter(([, version]) => version));
  const wanted = [...Array.from(changes, ([path, { after }]) => [path, after] as const), ...revealed].filter(
    ([, version]) => version,
  );
  const had = await store.sizes([...wanted, ...applied].flatMap(([, version]) => idOf(version) || []));
  // A partial clone lacks the content of what it leaves out.
  const [lacking] = wanted.find(([path, version]) => !had.has(idOf(version)) && !hidden.has(path)) ?? [];
  if (lacking !== undefined) throw invalid(`The pack lacks the content of ${JSON.stringify(textOf(lacking))}.`);
  const named = [files, request.hidden, request.repositories].flatMap((id) => id ?? []);
  const objects = [...named, ...trees, ...described.map((entry) => entry.slice(12, 52)), ...had.keys()];
  return { tree: files, changes, applied, hidden, revealed, objects };
}
