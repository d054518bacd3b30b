import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { devNull, tmpdir } from "node:os";
import { join } from "node:path";
import { Git } from "./git.js";

export interface Scratch {
  dir: string;
  /** On a repository of its own, which converts no file and heeds none of the user's settings. */
  git: Git;
  objects: string;
}

/** A temporary git directory, so that nothing is written to the user's. */
export async function withScratch<Result>(work: (scratch: Scratch) => Promise<Result>): Promise<Result> {
  const dir = await mkdtemp(join(tmpdir(), "coppice-"));
  try {
    const GIT_DIR = join(dir, "git");
    const git = new Git(dir, { GIT_DIR, GIT_CONFIG_GLOBAL: devNull, GIT_CONFIG_NOSYSTEM: "1" });
    await git.run(["init", "--quiet", "--bare", "--template="]);
    await mkdir(join(GIT_DIR, "info"));
    await writeFile(join(GIT_DIR, "info/attributes"), "* -text -filter -ident !eol !working-tree-encoding\n");
    await writeFile(join(GIT_DIR, "config"), "[core]\nlooseCompression = 1\n", { flag: "a" });
    return await work({ dir, git, objects: join(GIT_DIR, "objects") });
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** As git reads a path in a list of alternates. */
export const quoted = (path: string) => `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
