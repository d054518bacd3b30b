import { Option } from "commander";
import { type Role, roles } from "../../contract/roles.js";
import type { Key } from "../../contract/users.js";
import { ago, duration } from "../../contract/wording.js";
import { lifetimeMs, repeated } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { shorten } from "../text.js";

export function keyCommands(context: Context): Subcommand[] {
  return [
    new Subcommand("key", {
      summary: "Make, list and revoke API keys",
      examples: ["coppice key create --role collaborator --workspace app --expires 7d"],
    })
      .addCommand(list(context), { isDefault: true })
      .addCommand(create(context))
      .addCommand(revoke(context)),
  ];
}

const scopeOf = ({ workspaces }: Key) =>
  workspaces ? workspaces.map(({ name }) => name).join(", ") || "none left" : "all";

function expiryOf({ expires_at_ms }: Key): string {
  if (expires_at_ms === null) return "never";
  return expires_at_ms > Date.now() ? `in ${duration(expires_at_ms - Date.now())}` : "expired";
}

function create({ client, output }: Context) {
  return new Subcommand("create", {
    summary: "Make an API key, and print it once",
    details:
      "A viewer reads. A collaborator also runs, writes, forks and archives. An owner also opens links and deletes.",
    examples: [
      "coppice key create --role collaborator --workspace app --expires 7d",
      "coppice key create --role viewer",
    ],
  })
    .addOption(new Option("--role <role>", "what it may do").choices(roles).makeOptionMandatory())
    .option("--workspace <name>", "only this one, and forks made with the key; may be repeated", repeated)
    .option("--expires <time>", "such as 12h or 7d (default: never)", lifetimeMs)
    .option("--label <text>", "what it is for")
    .action(async (options: { role: Role; workspace?: string[]; expires?: number; label?: string }) => {
      const { role, workspace: workspaces, expires: expires_in_ms, label } = options;
      const key = await client.keys.create({ role, workspaces, expires_in_ms, label });
      output.result(key, key.key);
      output.note(`${key.key_id}: ${role}; workspaces: ${scopeOf(key)}; expires ${expiryOf(key)}.`);
      output.note("Set it as COPPICE_API_KEY. It is not shown again.");
    });
}

function list({ client, output }: Context) {
  return new Subcommand("list", { summary: "List API keys", examples: ["coppice key list"] }).action(async () => {
    const keys = await client.keys.list();
    const rows = keys.map((key) => [
      key.key_id,
      key.role,
      shorten(scopeOf(key), 40),
      expiryOf(key),
      key.used_at_ms === null ? "never" : ago(key.used_at_ms),
      shorten(key.label ?? "", 60),
    ]);
    output.list(
      { keys },
      ["KEY", "ROLE", "WORKSPACES", "EXPIRES", "USED", "LABEL"],
      rows,
      "There is no key. Make one: coppice key create --role collaborator",
    );
  });
}

function revoke({ client, output }: Context) {
  return new Subcommand("revoke", {
    summary: "Revoke an API key",
    details: "Its biscuits, sessions, streams and terminals end at once.",
    examples: ["coppice key revoke KEY_ID"],
  })
    .argument("<key-id>", "from `coppice key list`")
    .action(async (id: string) => output.result(await client.keys.revoke(id), `Revoked ${id}.`));
}
