import { joined } from "../../../sync/bytes.js";
import type { Git } from "../../../sync/git.js";
import type { ChangedCommit, NewFile } from "./history.js";
import type { Quarantine } from "./quarantine.js";

/** What one set of attribute files says about a path. */
export interface Attributes {
  filter?: string | undefined;
  /** Whether git stores CRLF as LF. `auto` does so unless the file was stored with CRLF before. */
  lineEnds?: "keep" | "convert" | "auto" | undefined;
}

/** A new file's attributes, by the user's working tree, by its own commit, and by the commit that the work began at. */
export type Opinions = Record<"user" | "commit" | "start", Attributes>;

export async function attributesOf(git: Git, paths: string[], ...options: string[]): Promise<Map<string, Attributes>> {
  const unique = [...new Set(paths)];
  if (unique.length === 0) return new Map();
  const fields = await git.list(["check-attr", ...options, "-z", "--stdin", "filter", "text", "eol"], joined(unique));
  return new Map(
    unique.map((path, at) => {
      const [filter = "", text = "", eol = ""] = [2, 5, 8].map((offset) => fields[at * 9 + offset]);
      const lineEnds = ({ unset: "keep", set: "convert", auto: "auto" } as const)[text];
      return [
        path,
        {
          filter: ["unspecified", "unset", "set"].includes(filter) ? undefined : filter,
          lineEnds: lineEnds ?? (["lf", "crlf"].includes(eol) ? "convert" : undefined),
        },
      ];
    }),
  );
}

/** `commits` has the files' commits, parents first. `startOf` gives the user's commit that one of them began at. */
export async function opinionsOn(
  quarantine: Quarantine,
  commits: ChangedCommit[],
  files: NewFile[],
  startOf: (commit: string) => string | undefined,
): Promise<Map<NewFile, Opinions>> {
  // Commits with the same attribute files are asked about together.
  const likeness = new Map<string, string>();
  for (const { id, parents, changes } of commits) {
    const [parent] = parents;
    const differs = !parent || [...changes[0].keys()].some((path) => /(^|\/)\.gitattributes$/.test(path));
    likeness.set(id, differs ? id : (likeness.get(parent) ?? parent));
  }
  const sourcesOf = ({ commit }: NewFile) => [likeness.get(commit.id), startOf(commit.id)];

  const asked = new Map<string, string[]>();
  for (const file of files)
    for (const source of sourcesOf(file))
      if (source) asked.get(source)?.push(file.path) ?? asked.set(source, [file.path]);
  const index = quarantine.newIndex();
  const answers = new Map<string | undefined, Map<string, Attributes>>();
  for (const [source, paths] of asked) {
    await index.run(["read-tree", source]);
    answers.set(source, await attributesOf(index, paths, "--cached"));
  }
  const paths = files.map(({ path }) => path);
  const user = await attributesOf(quarantine.repository.git, paths);
  return new Map(
    files.map((file) => {
      const [commit = {}, start = {}] = sourcesOf(file).map((source) => answers.get(source)?.get(file.path));
      return [file, { user: user.get(file.path) ?? {}, commit, start }];
    }),
  );
}
