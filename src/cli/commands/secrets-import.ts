import { createReadStream } from "node:fs";
import { Refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import { describeReach, presetOf } from "../../contract/secret-terms.js";
import type { SecretChange } from "../../sdk/index.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { parseEnvFile } from "../env-file.js";
import { exitCodes } from "../failure.js";
import { offerRestart, restartOption } from "../stale-services.js";
import { table } from "../text.js";
import { readText } from "../whole-input.js";

type Options = { grant?: string } & Partial<Record<"presets" | "replace" | "restart", boolean>>;

export function importSecretsCommand(context: Context): Subcommand {
  const { client, output } = context;
  const command = new Subcommand("import", {
    summary: "Add each variable of a .env file as a written secret",
    details: "Workspaces that are granted written secrets can READ them.",
    examples: ["coppice secret import .env --grant app"],
  });
  return command
    .argument("<file>", "the file, or - for standard input")
    .option("--grant <workspace>", "also give them to this workspace and its forks")
    .option("--presets", "broker those that a preset knows, such as OPENAI_API_KEY")
    .option("--replace", "overwrite secrets of the same names")
    .addOption(restartOption())
    .action(async (file: string, { grant, presets, replace, restart }: Options) => {
      const assignments = parseEnvFile(
        await readText(file === "-" ? process.stdin : createReadStream(file), limits.bodyBytes, "The file"),
      );
      if (grant) await client.workspace(grant).status();
      const changes: SecretChange[] = [];
      const skipped: { name: string; reason: string }[] = [];
      for (const { name, value, line, hasReference } of assignments) {
        if (value === undefined) {
          // It is not repeated, in case it is the rest of the value above it.
          output.error(`Line ${line} has no =, so it sets nothing, and was skipped.`);
          continue;
        }
        if (value === "") {
          skipped.push({ name, reason: "It is empty." });
          continue;
        }
        try {
          // The server drops one newline from the end, which `echo` would have added.
          const sent = value.endsWith("\n") ? `${value}\n` : value;
          const added = await client.secrets.add({ name, value: sent, replace, written: !(presets && presetOf(name)) });
          changes.push(grant ? await client.secrets.grant(name, grant) : added);
          if (hasReference)
            output.error(
              `${name}, on line ${line}, refers to another variable. That was kept as it is written, and not filled in.`,
            );
        } catch (error) {
          if (!(error instanceof Refusal) || !/secret/.test(error.code)) throw error;
          skipped.push({ name, reason: `${error.body.detail} ${error.body.remedy}` });
          command.exitCode = exitCodes.failed;
        }
      }
      const secrets = changes.map(({ stale_services: _, ...secret }) => secret);
      const rows = [
        ...secrets.map((each) => [each.name, describeReach(each)]),
        ...skipped.map(({ name, reason }) => [name, `skipped: ${reason}`]),
      ];
      if (!output.json) output.result(undefined, table(rows));
      output.result({ secrets, skipped, stale_services: await offerRestart(context, changes, restart) }, "");
      if (!rows.length) output.note("The file sets no variable.");
    });
}
