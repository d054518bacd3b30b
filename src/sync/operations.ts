import { copyFiles } from "./copy-files.js";
import { list, makeDirectories, read, remove, rename, save, stat } from "./files.js";
import { backdate, commitDraft, copyStats, makeDraft } from "./git-files.js";
import { look, present, withGit } from "./look.js";
import { marked, prepareMerges } from "./texts.js";
import { lateWrites, recover, write } from "./writer.js";

/**
 * All that sync does to files. Each runs in the client on the user's machine, and in the file server in a workspace.
 * Each is a function of its arguments and, for some, a stream of input.
 */
export const operations = {
  ...{ read, save, remove, rename, makeDirectories, stat, list },
  ...{ look, present, withGit, copyFiles, marked, prepareMerges, write, lateWrites, recover },
  ...{ backdate, makeDraft, commitDraft, copyStats },
};
