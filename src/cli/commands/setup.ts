import { describeSetup } from "../../contract/setup-wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { type SetupFlags, setupFlags, setupOptions, showing } from "../setting-up.js";

export function setupCommands(context: Context): Subcommand[] {
  const setup = new Subcommand("setup", {
    summary: "Follow the devcontainer.json in a workspace's code, as a create does",
    details:
      "It ends the workspace's processes, and runs the lifecycle commands again. " +
      "Only a workspace in which no command has run can still be put on another image.",
    examples: ["coppice setup app", "coppice setup app --devcontainer .devcontainer/api/devcontainer.json"],
  }).argument("<name>", "the workspace");
  for (const option of setupFlags()) setup.addOption(option);
  setup.action(async (name: string, flags: SetupFlags) => {
    const options = setupOptions(context, flags);
    const result = await showing(context, "Setting up", (task) =>
      context.client.workspace(name).setUp({ ...options, ...task }),
    );
    const lines = describeSetup(result);
    const none =
      result.devcontainer || flags.devcontainer === false ? [] : [`No devcontainer.json of ${name} was followed.`];
    context.output.result({ setup: result }, [...none, ...lines].join("\n"));
  });
  return [setup];
}
