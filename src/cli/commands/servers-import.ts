import { programOf } from "../../contract/hidden-values.js";
import { shellWords } from "../../contract/wording.js";
import type { ServersRead } from "../../sdk/client-configs/read-servers.js";
import { saveServers } from "../../sdk/client-configs/save-servers.js";
import { repeated } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes } from "../failure.js";
import { agrees, canAsk } from "../prompt.js";
import { oneLine, table } from "../text.js";
import { confirmReplacing } from "./servers-losses.js";

/** Reasons to skip an entry that leave nothing to mend. */
const intended = ["disabled", "loop", "duplicate"];

interface Options {
  dryRun?: boolean;
  replace?: boolean;
  localEnv?: string[];
}

function question({ servers }: ServersRead, variables: Set<string>): string {
  const places = new Set(servers.map(({ url, command }) => (url ? new URL(url).host : programOf(command ?? ""))));
  const asked = oneLine(`The file asks for these variables of yours: ${[...variables].join(", ")}.`);
  return `${asked}\n${oneLine(`Its servers are: ${[...places].join(", ")}.`)} Hand the values over?`;
}

export function importCommand(context: Context): Subcommand {
  const { client, env, output } = context;
  const command = new Subcommand("import", {
    summary: "Save the servers of a client's config",
    details:
      "Reads the configs of Claude, Codex, Cursor, Gemini, OpenCode and VS Code. A project's file gets this shell's " +
      "variables only with --local-env, or if you agree when asked. A saved command runs on the server's machine, so look at a stranger's file with --dry-run first.",
    examples: ["coppice servers import .mcp.json", "coppice servers import ~/.codex/config.toml --dry-run"],
  });
  return command
    .argument("<file>", "the config, or - for standard input")
    .option("--dry-run", "save nothing; with --json, print each server in full, secrets included")
    .option("--replace", "overwrite saved servers of the same names")
    .option("--local-env <name>", "let the file have this variable of yours; may be repeated", repeated)
    .action(async (file: string, { dryRun, replace = false, localEnv = [] }: Options) => {
      const serversWith = await (await import("../client-configs/import-file.js")).openConfig(file, env);
      const unnamed = new Set<string>();
      const full = serversWith((name) => localEnv.includes(name) || Boolean(unnamed.add(name)));
      // A dry run sends nothing anywhere.
      const mayHaveAll =
        dryRun || unnamed.size === 0 || (canAsk() && !output.json && (await agrees(question(full, unnamed))));
      const read = mayHaveAll ? full : serversWith((name) => localEnv.includes(name));
      if (replace && !dryRun) await confirmReplacing(context, read.servers);
      const { servers, skipped, notes } = dryRun ? read : await saveServers(read, client, replace);
      for (const skip of skipped) {
        if (skip.reason === "server_exists" && !replace)
          skip.detail += " --replace overwrites a server of the same name.";
      }

      const rows = servers.map(({ name, transport, command, args, url }) =>
        dryRun
          ? ["Would save", name, transport, url ?? shellWords([command ?? "", ...(args ?? [])])]
          : ["Saved", name, transport],
      );
      const skips = skipped.map(({ name, detail }) => oneLine(`Skipped ${name}: ${detail}`));
      const value = dryRun ? { servers } : { saved: servers.map(({ name }) => name) };
      output.result({ ...value, skipped, notes }, [table(rows), ...skips].filter(Boolean).join("\n"));
      for (const { name, detail } of notes) output.note(oneLine(`${name}: ${detail}`));
      if (!dryRun && skipped.some(({ reason }) => !intended.includes(reason))) command.exitCode = exitCodes.failed;
    });
}
