import { Option } from "commander";
import { Refusal } from "../../contract/errors.js";
import { isPattern } from "../../contract/patterns.js";
import { branchSummary, commandPhrases } from "../../sdk/tree/branch/summary.js";
import { applyLines, mergeLines, pushSummary, undoLines } from "../../sdk/tree/summaries.js";
import { repeated } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { several, toEach } from "../each.js";
import { exitCodes } from "../failure.js";
import { stoppable } from "../interrupt.js";
import { diffCommand } from "./diff.js";

export function codeCommands(context: Context): Subcommand[] {
  return [push(context), diffCommand(context), pull(context), merge(context)];
}

export const includeOption = () =>
  new Option("--include <path>", "also send this file or directory, which git ignores; repeatable").argParser(repeated);

type PushFlags = { include?: string[]; force?: boolean; merge?: boolean; rebase?: boolean };

function push(context: Context) {
  return new Subcommand("push", {
    summary: "Bring a working tree to a workspace's $HOME/work",
    details:
      "Sends history and uncommitted work, but not what git ignores, and only what the workspace lacks. " +
      "It refuses to overwrite work that was done there, or another project. A refusal or a conflict makes the exit code 1.",
    examples: ["coppice push app", "coppice push 'app-*' --merge", "coppice push app ~/src/app --include .env"],
  })
    .argument("<name>", several)
    .argument("[dir]", "a directory of this machine", ".")
    .addOption(includeOption())
    .addOption(
      new Option("--merge", "take a snapshot, and merge with the work done in the workspace").conflicts("force"),
    )
    .addOption(new Option("--rebase", "the same, and replay its commits on yours").conflicts(["force", "merge"]))
    .option("--force", "take a snapshot, and then discard the work done in the workspace, or another project there")
    .action(async (name: string, dir: string, flags: PushFlags, command: Subcommand) => {
      const { pushTree } = await import("../../sdk/tree/push.js");
      const left = "Your own files are untouched. If the push had begun to write, the next one finishes it.";
      await stoppable(context.output, left, (signal) =>
        toEach(context, command, name, {
          doing: `Pushing to ${name}`,
          // Pushes from one directory take turns anyway.
          atOnce: 1,
          signal,
          async run(workspace, onProgress) {
            const pushed = await pushTree(workspace, { ...flags, dir, signal, onProgress });
            const summary = pushSummary(workspace.name, pushed, "--include");
            const text = isPattern(name) ? summary.replaceAll("\n", "\n  ") : summary;
            return { json: pushed, text, failed: pushed.conflicts.length > 0 };
          },
        }),
      );
    });
}

type PullFlags = { branch?: string; ref?: string; apply?: boolean; undo?: boolean; dryRun?: boolean; force?: boolean };

function pull({ client, output, progress }: Context) {
  return new Subcommand("pull", {
    summary: "Bring a workspace's work home, as a branch or into the working tree",
    details:
      "The branch has its commits and, on top, its uncommitted work; your files and index stay as they are. " +
      "With --apply, what changed since the push is merged into your files, and a conflict makes the exit code 1.",
    examples: ["coppice pull app-7 --apply", "coppice pull app-7 --undo", "coppice pull app-7 --branch faster-parser"],
  })
    .argument("<name>", "the workspace")
    .argument("[dir]", "a directory of this machine", ".")
    .addOption(new Option("--branch <name>", "default: coppice/NAME").conflicts(["apply", "undo", "dryRun"]))
    .addOption(
      new Option("--ref <ref>", "pull this branch, stash or commit of the workspace, and not its HEAD").conflicts([
        "apply",
        "undo",
        "dryRun",
      ]),
    )
    .option("--apply", "merge into the working tree, and make no branch")
    .addOption(
      new Option("--undo", "take its last apply back, and keep what you have changed since").conflicts([
        "apply",
        "force",
      ]),
    )
    .option("--dry-run", "show what an apply, or an undo, would write, and write nothing")
    .option("--force", "with --apply: even to another project, and even to delete what git cannot restore")
    .action(async (name: string, dir: string, flags: PullFlags, command: Subcommand) => {
      const { branch, ref, apply, undo, dryRun, force } = flags;
      if (force && !apply && !dryRun) command.error("option '--force' needs '--apply'");
      const workspace = client.workspace(name);
      const doing = undo ? `Undoing the apply of ${name}` : `Pulling from ${name}`;
      if (!apply && !undo && !dryRun) {
        const { pullBranch } = await import("../../sdk/tree/branch.js");
        const pulled = await stoppable(output, "Your files are untouched. Pull again for the branch.", (signal) =>
          progress.during(doing, () => pullBranch(workspace, { dir, branch, ref, signal })),
        );
        return output.result(pulled, branchSummary(pulled, commandPhrases(name, dir)));
      }
      const write = undo
        ? (await import("../../sdk/tree/undo.js")).undoApply
        : (await import("../../sdk/tree/apply.js")).applyChanges;
      const written = await stoppable(output, dryRun ? untouched : leftByWriting, (signal) =>
        progress.during(doing, () => write(workspace, { dir, force, dryRun, signal })),
      );
      output.result(written, (undo ? undoLines : applyLines)(written).join("\n"));
      if (written.conflicts.length > 0) command.exitCode = exitCodes.failed;
    });
}

const untouched = "Your files are untouched.";

/** An apply or an undo that ends with an error says whether it had begun to write. */
function leftByWriting(error?: unknown): string {
  const finishing = "Run the same command again, which finishes it.";
  if (error === undefined) return `Some files may have been written, each of them whole. ${finishing}`;
  const wasCut = error instanceof Refusal && error.code === "apply_cut_short";
  return wasCut ? `Some files have been written, each of them whole. ${finishing}` : untouched;
}

function merge(context: Context) {
  return new Subcommand("merge", {
    summary: "Merge one workspace's changes into another",
    details:
      "It takes a snapshot of the second, and then merges into its files, three-way. Its commits and its index stay. " +
      "Conflicts are marked there, and make the exit code 1.",
    examples: ["coppice merge app-2 app-5", "coppice merge app-2 'app-*'"],
  })
    .argument("<from>", "the workspace whose changes are taken, which stays as it is")
    .argument("<into>", several)
    .option("--force", "even from another project, and even to delete what git cannot restore")
    .action(async (from: string, into: string, { force }: { force?: boolean }, command: Subcommand) => {
      const matched = await context.client.match(into);
      const left = `${from} is untouched. A merge that had begun goes on, or the next one finishes it.`;
      await stoppable(context.output, left, (signal) =>
        toEach(context, command, into, {
          doing: `Merging ${from} into ${into}`,
          workspaces: matched.filter(({ id, name }) => !isPattern(into) || ![id, name].includes(from)),
          atOnce: 4,
          signal,
          async run({ name, code }) {
            const merged = await code.merge({ from, force, signal });
            const text = mergeLines(from, name, merged).join(isPattern(into) ? "\n  " : "\n");
            return { json: merged, text, failed: merged.conflicts.length > 0 };
          },
        }),
      );
    });
}
