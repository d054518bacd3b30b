import { createReadStream } from "node:fs";
import { Refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import { describeReach, presetOf } from "../../contract/secret-terms.js";
import type { Secret } from "../../sdk/index.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { parseEnvFile } from "../env-file.js";
import { exitCodes } from "../failure.js";
import { table } from "../text.js";
import { readText } from "../whole-input.js";

export function importSecretsCommand({ client, output }: Context): Subcommand {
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
    .action(
      async (file: string, { grant, presets, replace }: { grant?: string; presets?: boolean; replace?: boolean }) => {
        const assignments = parseEnvFile(
          await readText(file === "-" ? process.stdin : createReadStream(file), limits.bodyBytes, "The file"),
        );
        if (grant) await client.workspace(grant).status();
        const secrets: Secret[] = [];
        const skipped: { name: string; reason: string }[] = [];
        for (const { name, value, line, hasReference } of assignments) {
          if (value === "") {
            skipped.push({ name, reason: "It is empty." });
            continue;
          }
          try {
            secrets.push(await client.secrets.add({ name, value, replace, written: !(presets && presetOf(name)) }));
            if (grant) await client.secrets.grant(name, grant);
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
        const rows = [
          ...secrets.map((each) => [each.name, describeReach(each)]),
          ...skipped.map(({ name, reason }) => [name, `skipped: ${reason}`]),
        ];
        output.result({ secrets, skipped }, table(rows));
        if (!rows.length) output.note("The file sets no variable.");
      },
    );
}
