import { limits } from "../../contract/limits.js";
import type { Workspace } from "../../sdk/index.js";
import { wholeNumber } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { createCommand } from "./create.js";

export function workspaceCommands(context: Context): Subcommand[] {
  return [createCommand(context), fork(context)];
}

const reference = ({ id, name }: Workspace) => ({ id, name });

function fork({ client, output, progress }: Context) {
  return new Subcommand("fork", {
    summary: "Copy a workspace's files as they are now",
    details:
      "Prints the forks' names: NAME-1, NAME-2 and so on, continuing after earlier forks. " +
      "The original runs on, and its processes are not copied. Forks inherit its services.",
    examples: ["coppice fork app --count 20", "coppice fork app --name before-upgrade"],
  })
    .argument("<name>", "the workspace to fork")
    .option("--count <n>", `how many forks to make, up to ${limits.forksAtOnce}`, wholeNumber(1, limits.forksAtOnce))
    .option("--name <name>", "the fork's name; with --count, the stem of their names")
    .option("--snapshot <snapshot>", "fork from this snapshot, by id or label")
    .action(async (name: string, options: { count?: number; name?: string; snapshot?: string }) => {
      const original = client.workspace(name);
      const forks = await progress.during(`Forking ${name}`, async () =>
        options.name !== undefined && options.count === undefined
          ? [await original.fork(options.name, options)]
          : original.forkMany(options.count ?? 1, options.name, options),
      );
      const workspaces = forks.map(reference);
      output.result({ workspace: workspaces[0], workspaces }, forks.map((made) => made.name).join("\n"));
    });
}
