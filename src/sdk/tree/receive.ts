import { objectIdPattern } from "../../contract/code.js";
import { refusal } from "../../contract/errors.js";
import { type Git, GitFailed } from "./git.js";

export const unsafe = (detail: string) => refusal("unsafe_pull", { detail });

/** Stores a guest's pack, if each object passes git's strict checks, and `tips` then lack nothing. */
export async function receive(git: Git, pack: AsyncIterable<Uint8Array>, tips: string[]): Promise<void> {
  try {
    await git.run(["index-pack", "--stdin", "--fsck-objects"], pack);
    if (!tips.every((tip) => objectIdPattern.test(tip))) throw unsafe("The workspace named no git object.");
    await git.run(["rev-list", "--objects", "--quiet", ...tips, "--not", "--all", "--"]);
  } catch (error) {
    throw error instanceof GitFailed
      ? unsafe(`What the workspace sent does not pass git's checks. ${error.message}`)
      : error;
  }
}
