import { Command, CommanderError } from "commander";
import { version } from "../contract/version.js";
import type { Subcommand } from "./command.js";
import { auditCommands } from "./commands/audit.js";
import { codeCommands } from "./commands/code.js";
import { completionCommands } from "./commands/completion.js";
import { connectCommands } from "./commands/connect.js";
import { connectorCommands } from "./commands/connectors.js";
import { exportCommands } from "./commands/exports.js";
import { fileCommands } from "./commands/files.js";
import { forwardCommands } from "./commands/forward.js";
import { fsckCommands } from "./commands/fsck.js";
import { gatewayCommands } from "./commands/gateway.js";
import { historyCommands } from "./commands/history.js";
import { housekeepingCommands } from "./commands/housekeeping.js";
import { installCommands } from "./commands/install.js";
import { jobCommands } from "./commands/jobs.js";
import { keyCommands } from "./commands/keys.js";
import { linkCommands } from "./commands/links.js";
import { loginCommands } from "./commands/login.js";
import { mcpCommands } from "./commands/mcp.js";
import { networkCommands } from "./commands/network.js";
import { planCommands } from "./commands/plans.js";
import { runCommands } from "./commands/run.js";
import { secretCommands } from "./commands/secrets.js";
import { serverCommands } from "./commands/server.js";
import { externalServerCommands } from "./commands/servers.js";
import { serviceCommands } from "./commands/services.js";
import { shellCommands } from "./commands/shell.js";
import { statusCommands } from "./commands/status.js";
import { userCommands } from "./commands/users.js";
import { workspaceCommands } from "./commands/workspaces.js";
import type { Context } from "./context.js";
import { exitCodes, Failure, report } from "./failure.js";

type Family = (context: Context) => Subcommand[];

/** Each heading of the help, with the families under it. */
const headings: Record<string, Family[]> = {
  "Workspaces:": [workspaceCommands, statusCommands, housekeepingCommands, exportCommands],
  "Jobs:": [runCommands, jobCommands, serviceCommands, shellCommands],
  "Snapshots:": [historyCommands],
  "Code and files:": [codeCommands, fileCommands],
  "Links:": [linkCommands, forwardCommands],
  "Secrets and the network:": [secretCommands, networkCommands],
  "Agents:": [connectCommands, mcpCommands, externalServerCommands, gatewayCommands, connectorCommands],
  "Teams:": [loginCommands, userCommands, keyCommands, planCommands, auditCommands],
  "Server:": [serverCommands, fsckCommands, installCommands],
  "Help:": [completionCommands],
};

const loop = `
Example:
  coppice create app --from .
  coppice run app -- npm ci
  coppice fork app --count 20
  coppice run 'app-*' -- npm test
  coppice pull app-7 --apply`;

/** Runs one command line, and resolves to its exit code. */
export async function runProgram(args: string[], context: Context): Promise<number> {
  const { output } = context;
  const program = new Command("coppice")
    .description("Linux workspaces for coding agents: they persist, fork in milliseconds and serve apps at a link.")
    .version(version)
    .option("--json", "print the result, or the error, as one line of JSON")
    .commandsGroup("Help:")
    .helpCommand(true)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => {} })
    .addHelpText("after", loop);

  let chosen: Subcommand | undefined;
  const adopt = (parent: Command) => {
    parent.hook("preSubcommand", (_, command) => {
      chosen = command as Subcommand;
    });
    for (const command of parent.commands) adopt(command.copyInheritedSettings(parent));
  };
  for (const [heading, families] of Object.entries(headings)) {
    for (const command of families.flatMap((family) => family(context))) program.addCommand(command.helpGroup(heading));
  }
  adopt(program);
  program.hook("preAction", (_, command) => {
    output.json = Boolean(command.optsWithGlobals().json);
  });

  try {
    await program.parseAsync(args, { from: "user" });
    return chosen?.exitCode ?? 0;
  } catch (error) {
    if (!(error instanceof CommanderError)) {
      report(error, output);
      return chosen?.failureCode ?? (error as { exitCode?: number }).exitCode ?? exitCodes.failed;
    }
    if (error.exitCode === 0) return 0;
    if (error.code === "commander.help") return exitCodes.usage;
    // The parser may have stopped before it came to the flag.
    output.json = args.slice(0, args.includes("--") ? args.indexOf("--") : undefined).includes("--json");
    const path = [chosen?.parent?.parent, chosen?.parent, chosen ?? program].flatMap(
      (command) => command?.name() ?? [],
    );
    const help = `See \`${path.join(" ")} --help\`.`;
    report(new Failure("invalid_usage", error.message.replace(/^error: /, ""), help), output);
    return chosen?.failureCode ?? exitCodes.usage;
  }
}
