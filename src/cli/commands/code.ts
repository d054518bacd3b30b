import { text } from "node:stream/consumers";
import { Option } from "commander";
import type { DiffRequest } from "../../contract/code-schemas.js";
import { applyLines, branchSummary, changeLine, diffSummary, pushSummary } from "../../sdk/tree/summaries.js";
import { repeated } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes } from "../failure.js";
import { interruptible } from "../interrupt.js";
import { printable } from "../text.js";

export function codeCommands(context: Context): Subcommand[] {
  return [push(context), diff(context), pull(context)];
}

export const includeOption = () =>
  new Option("--include <path>", "also send this file or directory, which git ignores; repeatable").argParser(repeated);

function push({ client, output, progress }: Context) {
  return new Subcommand("push", {
    summary: "Bring a working tree to a workspace's $HOME/work",
    details:
      "Sends history and uncommitted work, but not what git ignores, and only what the workspace lacks. " +
      "It refuses to overwrite work that was done there, or another project.",
    examples: ["coppice push app", "coppice push app ~/src/app --include .env"],
  })
    .argument("<name>", "the workspace")
    .argument("[dir]", "a directory of this machine", ".")
    .addOption(includeOption())
    .option("--force", "take a snapshot, and then discard the work done in the workspace, or another project there")
    .action(async (name: string, dir: string, options: { include?: string[]; force?: boolean }) => {
      const { pushTree } = await import("../../sdk/tree/push.js");
      const pushed = await progress.during(`Pushing to ${name}`, (onProgress) =>
        interruptible((signal) => pushTree(client.workspace(name), { ...options, dir, signal, onProgress })),
      );
      output.result(pushed, pushSummary(name, pushed, "--include"));
    });
}

function diff({ client, output }: Context) {
  return new Subcommand("diff", {
    summary: "Show what changed in a workspace since the push or the fork",
    details: "Covers committed and uncommitted work alike. Through a pipe, the patch is exact, for `git apply`.",
    examples: [
      "coppice diff app-7",
      "coppice diff app-7 --stat --since push",
      "coppice diff app-7 --against app-3 src",
    ],
  })
    .argument("<name>", "the workspace")
    .argument("[paths...]", "only these, relative to $HOME/work")
    .addOption(new Option("--since <point>", "default: whichever is later").choices(["push", "fork"]))
    .addOption(new Option("--against <name>", "compare with another workspace").conflicts("since"))
    .option("--stat", "list the files, with no patch")
    .action(
      async (
        name: string,
        paths: string[],
        options: Pick<DiffRequest, "since"> & { against?: string; stat?: boolean },
      ) => {
        const { code } = client.workspace(name);
        const request = { since: options.since, against: options.against, paths };
        if (options.stat || output.json) {
          const found = await code.diff(request);
          const patch = options.stat ? undefined : await text(await code.patch(request));
          const more = found.files - found.changes.length;
          const lines = [...found.changes.map(changeLine), ...(more > 0 ? [`and ${more} more`] : [])];
          return output.result({ ...found, patch }, [...lines, diffSummary(found, options.against)].join("\n"));
        }
        const isShown = Boolean(process.stdout.isTTY);
        const patch = await code.patch({ ...request, binary: !isShown });
        try {
          for await (const piece of isShown ? printableLines(patch) : patch) await output.write(1, piece);
        } catch (error) {
          if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
        }
      },
    );
}

async function* printableLines(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of bytes) yield printable(decoder.decode(chunk, { stream: true }));
}

function pull({ client, output, progress }: Context) {
  const command: Subcommand = new Subcommand("pull", {
    summary: "Bring a workspace's work home, as a branch or into the working tree",
    details:
      "The branch has its commits and, on top, its uncommitted work; your files and index stay as they are. " +
      "With --apply, what changed since the push is merged into your files, and a conflict makes the exit code 1.",
    examples: ["coppice pull app-7 --apply", "coppice pull app-7 --branch faster-parser"],
  })
    .argument("<name>", "the workspace")
    .argument("[dir]", "a directory of this machine", ".")
    .option("--branch <name>", "default: coppice/NAME")
    .addOption(new Option("--apply", "merge into the working tree, and make no branch").conflicts("branch"))
    .option("--force", "with --apply: even if the directory seems to hold another project")
    .action(
      async (
        name: string,
        dir: string,
        { branch, apply, force }: { branch?: string; apply?: boolean; force?: boolean },
      ) => {
        if (force && !apply) command.error("option '--force' needs '--apply'");
        const workspace = client.workspace(name);
        const pulling = <Result>(work: (signal: AbortSignal) => Promise<Result>) =>
          progress.during(`Pulling from ${name}`, () => interruptible(work));
        if (!apply) {
          const { pullBranch } = await import("../../sdk/tree/branch.js");
          const pulled = await pulling((signal) => pullBranch(workspace, { dir, branch, signal }));
          return output.result(pulled, branchSummary(pulled, "--apply"));
        }
        const { applyChanges } = await import("../../sdk/tree/apply.js");
        const applied = await pulling((signal) => applyChanges(workspace, { dir, force, signal }));
        output.result(applied, applyLines(applied).join("\n"));
        if (applied.conflicts.length > 0) command.exitCode = exitCodes.failed;
      },
    );
  return command;
}
