import { resolve } from "node:path";
import { Argument } from "commander";
import { localHome } from "../../contract/local-home.js";
import { setting } from "../../contract/settings.js";
import { clients } from "../client-configs/clients.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";

const said = { added: "Added Coppice to", updated: "Updated Coppice in", unchanged: "Coppice is already in" };

export function connectCommands({ env, programPath, output }: Context): Subcommand[] {
  const connect = new Subcommand("connect", {
    summary: "Add Coppice to a coding agent's config",
    details: "The rest of the file stays as it is, comments included. No credential is written.",
    examples: [
      "coppice connect claude",
      "coppice connect codex --print",
      "coppice connect vscode --file .vscode/mcp.json",
    ],
  })
    .addArgument(new Argument("<client>", "the agent").choices(Object.keys(clients)))
    .option("--print", "print the snippet, and change nothing")
    .option("--file <path>", "edit this file in place of the user's own config")
    .action(async (name: keyof typeof clients, options: { print?: boolean; file?: string }) => {
      const { addCoppice } = await import("../client-configs/add-coppice.js");
      const { editConfig } = await import("../client-configs/config-file.js");
      const client = clients[name];
      const file = resolve(options.file ?? client.file(env));
      const home = localHome(env).dir;
      const homeIsDefault = home === localHome({}).dir;
      const add = (text: string) =>
        addCoppice(text, client, { command: process.execPath, args: [programPath, "mcp"], home, homeIsDefault });

      if (options.print) {
        const snippet = add("").text;
        output.result({ client: name, file, snippet }, snippet.trimEnd());
        output.note(`${client.title} reads this from ${file}.`);
      } else {
        const { change, disabled } = await editConfig(file, add).catch((error: Error) => {
          const remedy = `It is unchanged. Mend that and try again, or paste what \`coppice connect ${name} --print\` gives.`;
          throw new Failure("invalid_config", `Cannot edit ${file}. ${error.message}`, remedy, { file });
        });
        output.result({ client: name, file, change, disabled }, `${said[change]} ${file}`);
        if (disabled) output.note("The entry is disabled there, and stays so.");
        else if (change !== "unchanged") output.note(`Restart ${client.title} to use it.`);
      }
      if (setting(env, "ENDPOINT")) {
        output.note("The agent may not get COPPICE_ENDPOINT from this shell. `coppice login URL` saves it for all.");
      }
    });
  return [connect];
}
