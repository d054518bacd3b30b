import { ago } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { shorten } from "../text.js";

export function connectorCommands(context: Context): Subcommand[] {
  return [
    new Subcommand("connectors", {
      summary: "List and revoke remote connectors, such as claude.ai",
      examples: ["coppice connectors", "coppice connectors revoke ID"],
    })
      .addCommand(list(context), { isDefault: true })
      .addCommand(revoke(context)),
  ];
}

function list({ client, output }: Context) {
  return new Subcommand("list", {
    summary: "List the remote connectors that you have let in",
    examples: ["coppice connectors list"],
  }).action(async () => {
    const connectors = await client.connectors.list();
    const rows = connectors.map(({ connector_id, role, created_at_ms, used_at_ms, name }) => [
      connector_id,
      role,
      ago(created_at_ms),
      used_at_ms === null ? "never" : ago(used_at_ms),
      shorten(name, 120),
    ]);
    output.list(
      { connectors },
      ["CONNECTOR", "ROLE", "ALLOWED", "USED", "NAME"],
      rows,
      "There is no connector. To add one, give the client this server's URL with /mcp.",
    );
  });
}

function revoke({ client, output }: Context) {
  return new Subcommand("revoke", {
    summary: "Revoke a remote connector",
    details: "Its tokens and its open calls end at once.",
    examples: ["coppice connectors revoke ID"],
  })
    .argument("<id>", "from `coppice connectors list`")
    .action(async (id: string) => output.result(await client.connectors.revoke(id), `Revoked ${id}.`));
}
