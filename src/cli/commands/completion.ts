import { Argument } from "commander";
import { Client } from "../../sdk/client.js";
import { configuredConnection } from "../../sdk/local.js";
import { quickFetch } from "../../sdk/quick-fetch.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";

const shells = ["bash", "zsh", "fish"] as const;
const patienceMs = 2000;

export function completionCommands(context: Context): Subcommand[] {
  const { output } = context;
  const completion = new Subcommand("completion", {
    summary: "Print a shell's completion script",
    details:
      "It completes commands, options and workspaces' names. Put an example's line in the shell's start-up file.",
    examples: [
      'eval "$(coppice completion bash)"',
      'eval "$(coppice completion zsh)"',
      "coppice completion fish | source",
    ],
  })
    .addArgument(new Argument("<shell>", "the shell").choices(shells))
    .argument("[words...]", "for the script: a command line up to the cursor, to print what may stand there")
    .action(async (shell: (typeof shells)[number], words: string[], _, command: Subcommand) => {
      const { candidatesAfter, scripts } = await import("../completion.js");
      const partial = words.pop();
      if (partial === undefined) return output.result({ script: scripts[shell] }, scripts[shell].trimEnd());

      const found = candidatesAfter(command.parent ?? command, words, partial);
      if (found === "files") return output.result({ candidates: [], files: true }, ":files");
      const all = found === "workspaces" ? await workspaces(context) : found;
      const candidates = all.filter(({ word }) => word.startsWith(partial));
      const lines = candidates.map(({ word, about }) => (about ? `${word}\t${about}` : word));
      output.result({ candidates, files: false }, lines.join("\n"));
    });
  return [completion];
}

/** A press of Tab starts no server, and does not wait long for one. */
async function workspaces({ env }: Context) {
  const signal = AbortSignal.timeout(patienceMs);
  const client = new Client(configuredConnection({ env, passive: true }), (target, init) =>
    quickFetch(target, { ...init, signal }),
  );
  const all = await client.list().catch(() => []);
  // The shell types these out, and they come from the server.
  const live = all.filter(({ name, state }) => state !== "archived" && /^[\w.-]+$/.test(name));
  return live.map(({ name, state }) => ({ word: name, about: state }));
}
