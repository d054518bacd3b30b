import { Command } from "commander";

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

export interface Help {
  summary: string;
  details?: string;
  examples: [string, ...string[]];
}
