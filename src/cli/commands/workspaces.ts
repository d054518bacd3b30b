import { limits } from "../../contract/limits.js";
import type { Workspace } from "../../sdk/index.js";
import { wholeNumber } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { interruptible } from "../interrupt.js";
import { printable } from "../text.js";

export function workspaceCommands(context: Context): Subcommand[] {
  return [create(context), fork(context)];
}

const reference = ({ id, name }: Workspace) => ({ id, name });

function create({ client, output, progress }: Context) {
  return new Subcommand("create", {
    summary: "Create a workspace",
    details: "Prints its name. It starts at its first use.",
    examples: ["coppice create scratch", "coppice create app --repo https://github.com/vitejs/vite --ref main"],
  })
    .argument("[name]", "made up when left out")
    .option("--repo <url>", "an http(s) git repository to clone into $HOME/work")
    .option("--ref <ref>", "the branch, tag or commit of the repository")
    .action(async (name: string | undefined, { repo, ref }: { repo?: string; ref?: string }) => {
      const workspace = await progress.during(repo ? "Cloning" : "Creating the workspace", (update) => {
        const onOutput = (_: number, data: Uint8Array) => {
          const latest = Buffer.from(data)
            .toString()
            .trim()
            .split(/[\r\n]/)
            .at(-1);
          if (latest) update(`git: ${printable(latest)}`);
        };
        return interruptible((signal) => client.create({ name, repo, ref, onOutput, signal }));
      });
      output.result({ workspace: reference(workspace) }, workspace.name);
      output.note(`Created. Run a command in it: coppice run ${workspace.name} -- ls`);
    });
}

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
