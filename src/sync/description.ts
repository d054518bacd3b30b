import { bytesOf, textOf } from "./bytes.js";
import type { Git } from "./git.js";
import type { Site } from "./site.js";

/** The files that describe one repository in a push. docs/code-git.md has each one's form. */
export const descriptionFiles = [
  ...["path", "hash", "head", "branch", "refs", "symrefs", "shallow", "rewritten"],
  ...["staged", "intended", "skipped", "assumed", "directories"],
  ...["config", "exclude", "attributes", "global-attributes", "sparse", "filters", "filtered"],
] as const;

/** Each is raw. A missing one is empty. */
export type DescriptionFiles = Record<(typeof descriptionFiles)[number], string>;

export const linesOf = (raw: string) => raw.split("\n").filter(Boolean);
export const itemsOf = (raw: string) => raw.split("\0").filter(Boolean);

/** Lines of two words each. */
export const pairsOf = (raw: string) =>
  linesOf(raw).map((line): [string, string] => {
    const [first = "", ...rest] = line.split(" ");
    return [first, rest.join(" ")];
  });

/** All the values of each key. */
export function grouped(pairs: [string, string][]): Map<string, string[]> {
  const values = new Map<string, string[]>();
  for (const [key, value] of pairs) values.get(key)?.push(value) ?? values.set(key, [value]);
  return values;
}

/** The keys and values in the output of `git config -z --list`. A key alone means true. */
export const settingsOf = (raw: string) =>
  itemsOf(raw).map((entry): [string, string] => {
    const [key = "", ...lines] = entry.split("\n");
    return [key, lines.length > 0 ? lines.join("\n") : "true"];
  });

export const isTrue = (value: string | undefined) => /^(true|yes|on|-?0*[1-9]\d*)$/i.test(value ?? "");

/** The blobs that `staged` names. */
export const stagedBlobsOf = (staged: string) =>
  itemsOf(staged).flatMap((entry) => /^1[02]0\d{3} ([0-9a-f]+)/.exec(entry)?.[1] ?? []);

/** Empty for a file that is missing. */
export async function readRaw(site: Site, path: string, limit?: number): Promise<string> {
  return Buffer.from((await site.call("read", { path, limit })) ?? []).toString("latin1");
}

export const saveRaw = (site: Site, path: string, raw: string) => site.call("save", { path, data: bytesOf(raw) });

/** Git that runs none of these filters. */
export const withoutFilters = (git: Git, names: string[]) =>
  git.configured(
    ...names
      .filter((name) => !name.includes("="))
      .flatMap((name) =>
        ["clean=", "smudge=", "process=", "required=false"].map((off) => `filter.${textOf(name)}.${off}`),
      ),
  );
