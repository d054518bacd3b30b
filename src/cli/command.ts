import { Command, type ParseOptionsResult } from "commander";

/** A command of the CLI: it takes `--json`, and its help ends with examples. */
export class Subcommand extends Command {
  /** What the program exits with. An action sets it to end with another code than 0 without an error. */
  exitCode = 0;
  /** Set where the exit code is a guest command's, to tell Coppice's own failures apart. */
  failureCode: number | undefined;

  constructor(name: string, { summary, details, examples }: Help) {
    super(name);
    this.summary(summary)
      .description(details ? `${summary}. ${details}` : `${summary}.`)
      .option("--json", "print the result, or the error, as one line of JSON")
      .addHelpText("after", `\nExample${examples.length > 1 ? "s" : ""}:\n  ${examples.join("\n  ")}`);
  }
}

/**
 * A command of the form `NAME [options] [--] PROGRAM [ARGS...]`. Its options end where the program starts, so that
 * `coppice run app npm ls --json` gives the flag to npm.
 */
export class SubcommandWithArgv extends Subcommand {
  constructor(name: string, help: Help) {
    super(name, help);
    this.passThroughOptions();
  }

  override parseOptions(args: string[]): ParseOptionsResult {
    const first = super.parseOptions(args);
    const [name, ...rest] = first.operands;
    if (name === undefined) return first;
    const { operands, unknown } = super.parseOptions(rest);
    return { operands: [name, ...operands], unknown };
  }
}

interface Help {
  summary: string;
  details?: string;
  examples: [string, ...string[]];
}
