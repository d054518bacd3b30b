import { createHash } from "node:crypto";
import { rawOf, textOf } from "../../../sync/bytes.js";
import { grouped, linesOf, readRaw, saveRaw, settingsOf } from "../../../sync/description.js";
import { editFile, untilUndisturbed } from "./drafts.js";
import { filterSettings } from "./filters.js";
import type { Records, Target } from "./target.js";

type Settings = Pick<Records, "config" | "filters" | "global-attributes">;

/** Brings what the user has changed since the last push, and leaves the workspace's own settings. */
export async function bringSettings(target: Target, force: boolean): Promise<void> {
  const { site, gitDir, commonDir, last } = target;
  const { config, filters, exclude, attributes, sparse, "global-attributes": global } = target.pushed.files;
  await replaceRules(target, `${commonDir}/info/exclude`, last.exclude, exclude);
  await replaceRules(target, `${commonDir}/info/attributes`, last.attributes, attributes);
  if (global && (force || global !== last["global-attributes"]))
    await saveRaw(site, attributesFile(target, global), global);
  const patterns = `${gitDir}/info/sparse-checkout`;
  if (sparse !== last.sparse || (force && sparse))
    if (force || [last.sparse, ""].includes(await readRaw(site, patterns))) await saveRaw(site, patterns, sparse);
  // `git sparse-checkout` keeps its settings there.
  if (force) await site.call("remove", { paths: [`${gitDir}/config.worktree`] });

  const [before, after] = [valuesOf(target, last), valuesOf(target, target.pushed.files)];
  const keys = new Set([...before.keys(), ...after.keys(), ...(force ? ["core.sparsecheckout"] : [])]);
  const changed = [...keys].filter(
    (key) => force || JSON.stringify(before.get(key)) !== JSON.stringify(after.get(key)),
  );
  if (changed.length > 0)
    await untilUndisturbed(() =>
      editFile(target, `${commonDir}/config`, (draft) => configure(target, draft, changed, after)),
    );
  await target.record({ config, filters, exclude, attributes, sparse, "global-attributes": global });
}

/** In the store, whose path stays when a set-up moves the project. */
const attributesFile = ({ store }: Target, rules: string) =>
  `${store.dir}/attributes/${createHash("sha1").update(rules).digest("hex")}`;

function valuesOf(target: Target, { config, filters, "global-attributes": global }: Settings): Map<string, string[]> {
  const settings = [...settingsOf(config), ...filterSettings(target, linesOf(filters))];
  // These rules rank below a `.gitattributes`, and those in `info/attributes` above it.
  if (global) settings.push(["core.attributesfile", rawOf(attributesFile(target, global))]);
  return grouped(settings);
}

/** Git would need a call for each value, so this writes them itself, in the syntax of git-config(1). */
async function configure({ git, site }: Target, file: string, keys: string[], values: Map<string, string[]>) {
  const had = grouped(settingsOf(await git.run(["config", "--file", file, "-z", "--list"])));
  const changed = keys.filter((key) => JSON.stringify(had.get(key)) !== JSON.stringify(values.get(key)));
  for (const key of changed)
    if (had.has(key)) await git.run(["config", "--file", file, "--unset-all", textOf(key)], "", 5);

  const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  let text = (await readRaw(site, file)).replace(/[^\n]$/, "$&\n");
  let lastHeading = "";
  for (const key of changed) {
    const [, section, subsection, name] = /^([^.]+)\.(?:(.*)\.)?([^.]+)$/s.exec(key) ?? [];
    const heading = `[${section}${subsection === undefined ? "" : ` ${quoted(subsection)}`}]\n`;
    for (const value of values.get(key) ?? []) {
      text += `${heading === lastHeading ? "" : heading}\t${name} = ${quoted(value)}\n`;
      lastHeading = heading;
    }
  }
  await saveRaw(site, file, text);
  return changed.length > 0;
}

/** Replaces the user's rules in a file. The workspace's own come last, so that they win. */
async function replaceRules({ site }: Target, path: string, before: string, after: string): Promise<void> {
  if (before === after) return;
  const users = new Set(linesOf(`${before}\n${after}`));
  const own = linesOf(await readRaw(site, path)).filter((line) => !users.has(line));
  await saveRaw(site, path, [after.replace(/\n$/, ""), ...own, ""].join("\n"));
}
