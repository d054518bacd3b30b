import { Command, CommanderError } from "commander";
import { version } from "../contract/version.js";
import type { Subcommand } from "./command.js";
import { mcpCommands } from "./commands/mcp.js";
import { runCommands } from "./commands/run.js";
import { statusCommands } from "./commands/status.js";
import type { Context } from "./context.js";
import { exitCodes, Failure, report } from "./failure.js";
import type { Family } from "./families.js";

/** What scripts and agents start most often is spared loading and declaring all the other commands. */
const frequent = new Map<string | undefined, Family>([
  ["list", statusCommands],
  ["status", statusCommands],
  ["run", runCommands],
  ["mcp", mcpCommands],
]);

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
  const only = frequent.get(args[0]);
  const headings = only ? { "": [only] } : (await import("./families.js")).headings;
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
