import { joined, rawOf, textOf } from "../../../sync/bytes.js";
import { isTrue, linesOf, pairsOf, readRaw, saveRaw, settingsOf, stagedBlobsOf } from "../../../sync/description.js";
import type { Git } from "../../../sync/git.js";
import { isObjectId } from "../../../sync/head.js";
import { isSafe } from "../../../sync/paths.js";
import { Repository } from "../../../sync/repository.js";
import { existingBlobs, existingCommits, revList } from "../../../sync/revisions.js";
import type { Site } from "../../../sync/site.js";
import { quoted } from "../../../sync/store.js";
import { asInvalidPack } from "./description.js";
import { directoryOf, gitIn, type Target } from "./target.js";

/** The ids of HEAD and all refs. None if git cannot read the repository. */
async function tipsIn(git: Git): Promise<string[]> {
  return [...new Set(linesOf(await git.run(["show-ref", "--head", "--hash"], "", 128)).filter(isObjectId))];
}

/** The answer to `haves` for a repository: its tips, where its history is cut, and the staged blobs of the last push. */
export async function tipsOf(site: Site, root: string, repository: string): Promise<string> {
  const prefix = repository === "." ? "" : `${rawOf(repository)}/`;
  if (prefix && !isSafe(prefix.slice(0, -1))) return "";
  const dir = directoryOf(root, prefix);
  const found = await site.call("stat", { path: `${dir}/.git` });
  const plain = { git: gitIn(site, dir), gitDir: `${dir}/.git`, commonDir: `${dir}/.git` };
  const opened = found?.kind === "directory" ? plain : found && (await Repository.open(site, root, prefix));
  if (!opened) return "";
  const { git, gitDir, commonDir } = opened;
  const [tips, shallow, staged] = await Promise.all([
    tipsIn(git),
    readRaw(site, `${commonDir}/shallow`),
    readRaw(site, `${gitDir}/coppice/staged`),
  ]);
  const blobs = tips.length > 0 ? [...(await existingBlobs(git, stagedBlobsOf(staged)))] : [];
  const labelled = (label: string, ids: string[]) => ids.filter(isObjectId).map((id) => `${label} ${id}`);
  return joined([...tips, ...labelled("shallow", linesOf(shallow)), ...labelled("blob", blobs)], "\n");
}

/** Copies the pushed history from the store's scratch into the repository, and checks that none of it is missing. */
export async function storeObjects(target: Target): Promise<void> {
  const { site, store, git, commonDir, pushed } = target;
  const { files, head } = pushed;
  const incomplete = asInvalidPack(`The pack lacks part of the history of ${JSON.stringify(textOf(files.path))}.`);
  const [own, tips] = await Promise.all([
    readRaw(site, `${commonDir}/shallow`).then(linesOf),
    target.isNew ? [] : tipsIn(git),
  ]);
  const cuts = new Set(linesOf(files.shallow));
  // Where this history is cut shorter than the user's, its tips do not stand for all that is below them.
  const known = new Set(own.every((id) => cuts.has(id)) ? tips : []);
  const wanted = [head.commit, ...pairsOf(files.refs).map(([id]) => id), ...stagedBlobsOf(files.staged)];
  const lacking = [...new Set(wanted)].filter((id) => id && !known.has(id));
  if (lacking.length === 0) return;

  const shallow = store.newPath();
  await saveRaw(site, shallow, files.shallow);
  const isPartial = settingsOf(files.config).some(
    ([key, value]) => /^remote\..*\.promisor$/.test(key) && isTrue(value),
  );
  const sources =
    pushed.hash === "sha1" ? [store.objects, `${store.dir}/objects`] : await unpacked(target).catch(incomplete);
  const reading = git.with({
    GIT_SHALLOW_FILE: shallow,
    GIT_ALTERNATE_OBJECT_DIRECTORIES: sources.map(quoted).join(":"),
  });
  const options = [
    "--revs",
    "--non-empty",
    "--window=0",
    "--delta-base-offset",
    `--missing=${isPartial ? "allow-any" : "error"}`,
  ];
  const packs = `${commonDir}/objects/pack/pack`;
  const input = joined([...lacking, ...Array.from(known, (id) => `^${id}`)], "\n");
  const made = await reading.lines(["pack-objects", "--quiet", ...options, packs], input).catch(incomplete);
  if (isPartial) for (const id of made.filter(isObjectId)) await saveRaw(site, `${packs}-${id}.promisor`, "");
  if (own.length !== cuts.size || known.size === 0) await cutHistory(target, [...new Set([...own, ...cuts])]);
}

/** A directory of the objects that came as a pack in a blob. */
async function unpacked({ store, git, pushed }: Target): Promise<string[]> {
  if (!pushed.pack) return [];
  const dir = store.newPath();
  await store.site.call("makeDirectories", { paths: [`${dir}/pack`] });
  await git
    .with({ GIT_OBJECT_DIRECTORY: dir })
    .run(["index-pack", "--stdin"], store.git.stream(["cat-file", "blob", pushed.pack]));
  return [dir];
}

/** The history is shallow at those of these commits whose parents neither side had. */
async function cutHistory({ site, store, git, commonDir }: Target, candidates: string[]): Promise<void> {
  if (candidates.length === 0) return;
  const whole = git.with({ GIT_SHALLOW_FILE: store.newPath() });
  const commits = (await revList(whole, candidates, "--no-walk", "--parents")).map((line) => line.split(" "));
  const had = await existingCommits(
    whole,
    commits.flatMap((ids) => ids.slice(1)),
  );
  const cuts = commits.flatMap(([id = "", ...parents]) => (parents.every((parent) => had.has(parent)) ? [] : id));
  const path = `${commonDir}/shallow`;
  await (cuts.length > 0 ? saveRaw(site, path, joined(cuts.sort(), "\n")) : site.call("remove", { paths: [path] }));
}
