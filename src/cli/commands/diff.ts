import { text } from "node:stream/consumers";
import { Option } from "commander";
import type { DiffRequest } from "../../contract/code-schemas.js";
import { isPattern } from "../../contract/patterns.js";
import type { Workspace } from "../../sdk/index.js";
import { changeLine, diffSummary } from "../../sdk/tree/summaries.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { type Report, several, toEach } from "../each.js";
import { printable } from "../text.js";

type DiffFlags = Pick<DiffRequest, "since"> & { against?: string; stat?: boolean };

export function diffCommand(context: Context): Subcommand {
  return new Subcommand("diff", {
    summary: "Show what changed in a workspace since the push, which is what a pull brings",
    details:
      "Covers committed and uncommitted work alike, and in a fork also what it has from its ancestors. " +
      "Through a pipe, the patch is exact, for `git apply`.",
    examples: [
      "coppice diff app-7",
      "coppice diff 'app-*' --stat --since fork",
      "coppice diff app-7 --against app-3 src",
    ],
  })
    .argument("<name>", several)
    .argument("[paths...]", "only these, relative to $HOME/work")
    .addOption(new Option("--since <point>", "default: push").choices(["push", "fork"]))
    .addOption(new Option("--against <name>", "the workspace to compare with").conflicts("since"))
    .option("--stat", "list the files, with no patch")
    .action((name: string, paths: string[], { since, against, stat }: DiffFlags, command: Subcommand) => {
      const request = { since, against, paths };
      const isStreamed = !stat && !context.output.json;
      return toEach(context, command, name, {
        doing: `Reading ${name}`,
        isNameless: true,
        atOnce: isStreamed ? 1 : 4,
        run: (workspace) =>
          isStreamed ? showPatch(context, workspace, request, isPattern(name)) : listFiles(workspace, request, !stat),
      });
    });
}

async function listFiles({ code }: Workspace, request: DiffRequest, withPatch: boolean): Promise<Report> {
  const found = await code.diff(request);
  const patch = withPatch ? await text(await code.patch(request)) : undefined;
  const more = found.files - found.changes.length;
  const lines = [...found.changes.map(changeLine), ...(more > 0 ? [`and ${more} more`] : [])];
  return { json: { ...found, patch }, text: [...lines, diffSummary(found, request.against ?? undefined)].join("\n") };
}

async function showPatch({ output }: Context, workspace: Workspace, request: DiffRequest, isHeaded: boolean) {
  const isShown = Boolean(process.stdout.isTTY);
  const patch = await workspace.code.patch({ ...request, binary: !isShown });
  try {
    if (isHeaded) await output.write(1, `==> ${workspace.name} <==\n`);
    for await (const piece of isShown ? printableLines(patch) : patch) await output.write(1, piece);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
  }
  return { json: {}, text: "" };
}

async function* printableLines(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of bytes) yield printable(decoder.decode(chunk, { stream: true }));
}
