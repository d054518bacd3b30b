import { count } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";

export function installCommands(context: Context): Subcommand[] {
  return [install(context), uninstall(context)];
}

function install(context: Context) {
  const { output, progress } = context;
  return new Subcommand("install", {
    summary: "Run the server as root under systemd, and log in to it",
    details:
      "The service runs a copy of this program in /opt/coppice, with its state in /var/lib/coppice. " +
      "Run it again after an upgrade: workspaces run on.",
    examples: ["sudo coppice install"],
  }).action(async () => {
    const steps = await import("../install/install.js");
    const result = await progress.during("Installing the service", () => steps.install(context));
    const { url, home, changed, user, warning } = result;
    const state = changed ? "is installed" : "was up to date";
    output.result(result, `The service ${state}. It listens on ${url}, with its state in ${home}`);
    output.note(
      warning ?? `${user} is logged in to it. Next, without sudo: \`coppice connect claude\`, or \`coppice open\`.`,
    );
  });
}

function uninstall(context: Context) {
  const { output, progress } = context;
  return new Subcommand("uninstall", {
    summary: "Remove the service, and keep its data",
    details: "Pauses every workspace and logs you out. /var/lib/coppice stays, and the next install takes it up.",
    examples: ["sudo coppice uninstall"],
  }).action(async () => {
    const steps = await import("../install/install.js");
    const result = await progress.during("Removing the service", () => steps.uninstall(context));
    const text = `Paused ${count(result.paused, "workspace")} and removed the service. Its data stays in ${result.home}`;
    output.result(result, result.removed ? text : "The service is not installed.");
  });
}
