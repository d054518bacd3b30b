import { Command, type ParseOptionsResult } from "commander";
import { variables } from "./arguments.js";

/** A command of the CLI: it takes `--json`, and its help ends with examples. */
export class Subcommand extends Command {
  /** What the program exits with. An action sets it to end with another code than 0 without an error. */
  exitCode = 0;
  /** Set where the exit code is a guest command's, to tell Coppice's own failures apart. */
  failureCode: number | undefined;

  constructor(name: string, { summary, details, examples }: Help) {
    super(name);
    this.enablePositionalOptions()
      .summary(summary)
      .description(details ? `${summary}. ${details}` : `${summary}.`)
      .option("--json", "print the result, or the error, as one line of JSON")
      .addHelpText("after", `\nExample${examples.length > 1 ? "s" : ""}:\n  ${examples.join("\n  ")}`);
  }
}

/**
 * A command of the form `NAME... [options] [--] PROGRAM [ARGS...]`. Its options end where the program starts, so that
 * `coppice run app npm ls --json` gives the flag to npm.
 */
export class SubcommandWithArgv extends Subcommand {
  constructor(name: string, help: Help) {
    super(name, help);
    this.passThroughOptions();
  }

  /** Where, with what and as whom the program runs. */
  withSetting(): this {
    return this.option("--cwd <dir>", "where to run; relative to $HOME/work if that exists, or else to $HOME")
      .option("--env <name=value>", "set a variable; may be repeated", variables)
      .option("--user <user>", "a user of the workspace, by name or number (default: root, or the image's)");
  }

  override parseOptions(args: string[]): ParseOptionsResult {
    const names: string[] = [];
    let parsed = super.parseOptions(args);
    while (names.length < this.registeredArguments.length - 1 && parsed.operands.length > 0) {
      const [name = "", ...rest] = parsed.operands;
      names.push(name);
      parsed = super.parseOptions(rest);
    }
    return { ...parsed, operands: [...names, ...parsed.operands] };
  }
}

interface Help {
  summary: string;
  details?: string;
  examples: [string, ...string[]];
}
