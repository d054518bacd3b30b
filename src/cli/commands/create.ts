import { Option } from "commander";
import { networkModes } from "../../contract/network-terms.js";
import type { NetworkPolicy, Workspace } from "../../sdk/index.js";
import { pushSummary } from "../../sdk/tree/summaries.js";
import { repeated } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { interruptible } from "../interrupt.js";
import { printable } from "../text.js";
import { includeOption } from "./code.js";

interface Options {
  repo?: string;
  ref?: string;
  from?: string;
  include?: string[];
  secret?: string[];
  network?: NetworkPolicy["mode"];
  allow?: string[];
  registries?: boolean;
}

export function createCommand(context: Context): Subcommand {
  const { output } = context;
  const command: Subcommand = new Subcommand("create", {
    summary: "Create a workspace",
    details: "Prints its name. It starts at its first use.",
    examples: [
      "coppice create app --from .",
      "coppice create app --repo https://github.com/vitejs/vite --ref main",
      "coppice create scratch",
    ],
  })
    .argument("[name]", "made up when left out")
    .addOption(
      new Option("--from <dir>", "a working tree to push to $HOME/work, uncommitted changes included").conflicts([
        "repo",
        "ref",
      ]),
    )
    .addOption(includeOption())
    .option("--repo <url>", "an http(s) git repository to clone into $HOME/work")
    .option("--ref <ref>", "the branch, tag or commit of the repository")
    .option("--secret <name>", "grant this secret, before any clone; may be repeated", repeated)
    .addOption(new Option("--network <mode>", "its network policy (default: open)").choices(networkModes))
    .option("--allow <host>", "put this host on its allowlist; may be repeated", repeated)
    .option("--registries", "put the package registries on its allowlist")
    .action(async (given: string | undefined, options: Options) => {
      if (options.include && options.from === undefined)
        command.error("option '--include <path>' needs '--from <dir>'");
      const { workspace, push } = await (options.from === undefined ? plain : fromTree)(context, given, options);
      const { id, name } = workspace;
      output.result({ workspace: { id, name }, push }, name);
      if (push) output.note(pushSummary(name, push, `\`coppice push ${name} --include PATH\``));
      output.note(`Created. Run a command in it: coppice run ${name} -- ls`);
    });
  return command;
}

function accessOf({ secret, network, allow, registries }: Options) {
  const mode = network ?? (allow || registries ? "allowlist" : undefined);
  return { secrets: secret, network: mode && { mode, hosts: allow, registries } };
}

async function plain({ client, progress }: Context, name: string | undefined, options: Options) {
  const { repo, ref } = options;
  const workspace = await progress.during(repo ? "Cloning" : "Creating the workspace", (update) => {
    const onOutput = (_: number, data: Uint8Array) => {
      const latest = Buffer.from(data)
        .toString()
        .trim()
        .split(/[\r\n]/)
        .at(-1);
      if (latest) update(`git: ${printable(latest)}`);
    };
    return interruptible((signal) => client.create({ name, repo, ref, onOutput, signal, ...accessOf(options) }));
  });
  return { workspace, push: undefined };
}

async function fromTree({ client, progress, output }: Context, name: string | undefined, options: Options) {
  const { from, include } = options;
  const { pushTree } = await import("../../sdk/tree/push.js");
  let workspace: Workspace | undefined;
  const create = async () => (workspace = await client.create({ name, ...accessOf(options) }));
  try {
    const push = await progress.during("Pushing", (onProgress) =>
      interruptible((signal) => pushTree(create, { dir: from, include, signal, onProgress })),
    );
    return { workspace: workspace as Workspace, push };
  } catch (error) {
    if (workspace) output.note(`${workspace.name} exists, but the push failed. Try again with \`coppice push\`.`);
    throw error;
  }
}
