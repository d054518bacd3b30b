import { Option } from "commander";
import { Refusal } from "../../contract/errors.js";
import { networkModes } from "../../contract/network-terms.js";
import { describeSetup } from "../../contract/setup-wording.js";
import type { CreateFromTreeOptions, CreateOptions, NetworkPolicy, Workspace } from "../../sdk/index.js";
import { SetupFailed } from "../../sdk/setup.js";
import { pushSummary } from "../../sdk/tree/summaries.js";
import { repeated } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { canAsk } from "../prompt.js";
import { type SetupFlags, setupFlags, setupOptions, showing, withAgreed } from "../setting-up.js";
import { includeOption } from "./code.js";

interface Options extends SetupFlags {
  template?: string;
  cache: boolean;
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
    details: "Prints its name. It starts at its first use. Code that has a devcontainer.json is set up as that says.",
    examples: [
      "coppice create app --from .",
      "coppice create app --repo https://github.com/vitejs/vite --ref main",
      "coppice create api --image node:22",
      "coppice create fix --template stack",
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
    .addOption(
      new Option("--template <name>", "start from a template, with its files and services").conflicts([
        "repo",
        "image",
        "user",
        "devcontainer",
        "localEnv",
      ]),
    );
  for (const option of setupFlags()) command.addOption(option);
  command.option("--no-cache", "run the dev container's commands, even if their result is cached");
  command.action(async (given: string | undefined, flags: Options) => {
    const { from: dir, include, repo, ref, template, cache } = flags;
    if (include && dir === undefined) command.error("option '--include <path>' needs '--from <dir>'");
    if (flags.devcontainer && dir === undefined && !repo)
      command.error("option '--devcontainer <path>' needs '--from <dir>' or '--repo <url>'");
    const options = { name: given, template, cache, ...accessOf(flags), ...setupOptions(context, flags) };
    const { workspace, push } = await (dir === undefined
      ? plain(context, { ...options, repo, ref })
      : fromTree(context, { ...options, dir, include }));
    const { id, name, lastSetup: setup } = workspace;
    output.result({ workspace: { id, name }, push, setup }, name);
    if (push) output.note(pushSummary(name, push, `\`coppice push ${name} --include PATH\``));
    for (const line of describeSetup(setup)) output.note(line);
    output.note(`Created. Run a command in it: coppice run ${name} -- ls`);
  });
  return command;
}

function accessOf({ secret, network, allow, registries }: Options) {
  const mode = network ?? (allow || registries ? "allowlist" : undefined);
  return { secrets: secret, network: mode && { mode, hosts: allow, registries } };
}

async function plain(context: Context, options: CreateOptions) {
  const label = options.repo ? "Cloning" : "Creating the workspace";
  const workspace = await showing(context, label, (task) => context.client.create({ ...options, ...task }));
  return { workspace, push: undefined };
}

async function fromTree(context: Context, options: CreateFromTreeOptions) {
  const { createFromTree, wantedLocalEnv } = await import("../../sdk/tree/create.js");
  const wanted = canAsk() && !context.output.json ? await wantedLocalEnv(options) : [];
  const localEnv = await withAgreed(context, wanted, options.localEnv);
  let name: string | undefined;
  const onCreated = (workspace: Workspace) => {
    name = workspace.name;
  };
  try {
    return await showing(context, "Pushing", (task) =>
      createFromTree(context.client, { ...options, ...task, localEnv, onCreated }),
    );
  } catch (error) {
    if (name && error instanceof Refusal && error.code === "unrelated_tree")
      context.output.note(`${name} exists, with its template's code.`);
    else if (name && !(error instanceof SetupFailed))
      context.output.note(
        `${name} exists, but the push failed or its set-up did not end. Try again with \`coppice push\`, and \`coppice setup\`.`,
      );
    throw error;
  }
}
