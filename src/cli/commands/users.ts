import { isLoopback } from "../../contract/settings.js";
import type { UserWithCredential } from "../../contract/users.js";
import { ago } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { table } from "../text.js";
import { userPlanCommands } from "./plans.js";

export function userCommands(context: Context): Subcommand[] {
  const user = new Subcommand("user", {
    summary: "Add and manage accounts",
    details: "For administrators.",
    examples: ["coppice user add NAME", "coppice user list"],
  }).addCommand(list(context), { isDefault: true });
  for (const command of [
    add(context),
    rotate(context),
    ...switches(context),
    admin(context),
    ...userPlanCommands(context),
  ])
    user.addCommand(command);
  return [user];
}

async function showCredential({ client, output }: Context, user: UserWithCredential, lead: string) {
  output.result(user, user.credential);
  output.note(`${lead} It is not shown again.`);
  // The credential that asked may be the one that has just ended.
  const info = output.json ? undefined : await client.info().catch(() => undefined);
  if (info)
    output.note(
      `On their machine: coppice login ${isLoopback(new URL(info.url).hostname) ? "ssh://THIS-MACHINE" : info.url}`,
    );
}

function add(context: Context) {
  return new Subcommand("add", {
    summary: "Add an account, and print its credential once",
    examples: ["coppice user add NAME", "coppice user add NAME --admin"],
  })
    .argument("<name>", "letters, digits and . _ @ + -; an email address will do")
    .option("--admin", "make it an administrator")
    .action(async (name: string, { admin }: { admin?: boolean }) => {
      const user = await context.client.users.add(name, { administrator: admin });
      await showCredential(context, user, `That is the credential of ${user.name}.`);
    });
}

function rotate(context: Context) {
  return new Subcommand("rotate", {
    summary: "Give an account a new credential",
    details: "Its keys, devices, sign-ins and connectors end with the old one. Its workspaces run on.",
    examples: ["coppice user rotate NAME"],
  })
    .argument("<name>", "the account")
    .action(async (name: string) => {
      const user = await context.client.users.rotate(name);
      await showCredential(context, user, `That is the new credential of ${user.name}.`);
    });
}

function list({ client, output }: Context) {
  return new Subcommand("list", { summary: "List accounts", examples: ["coppice user list"] }).action(async () => {
    const users = await client.users.list();
    const rows = users.map(({ name, user_id, administrator, disabled_at_ms, created_at_ms }) => [
      name,
      user_id,
      administrator ? "administrator" : "member",
      disabled_at_ms === null ? "enabled" : "disabled",
      ago(created_at_ms),
    ]);
    output.result({ users }, table([["NAME", "ID", "RANK", "STATE", "ADDED"], ...rows]));
  });
}

function switches({ client, output }: Context) {
  const command = (verb: string, summary: string, details: string, disabled: boolean) =>
    new Subcommand(verb, { summary, details, examples: [`coppice user ${verb} NAME`] })
      .argument("<name>", "the account")
      .action(async (name: string) => {
        const user = await client.users.change(name, { disabled });
        output.result(user, `${user.name} is ${verb}d. ${details}`);
      });
  return [
    command(
      "disable",
      "Shut an account out",
      "Its tokens are refused and its workspaces paused. Nothing is deleted.",
      true,
    ),
    command("enable", "Let a disabled account in again", "Its credential and keys work as before.", false),
  ];
}

function admin({ client, output }: Context) {
  return new Subcommand("admin", {
    summary: "Make an account an administrator",
    details: "An administrator can start programs on the server's machine, as external MCP servers.",
    examples: ["coppice user admin NAME", "coppice user admin NAME --revoke"],
  })
    .argument("<name>", "the account")
    .option("--revoke", "take the rank away")
    .action(async (name: string, { revoke }: { revoke?: boolean }) => {
      const user = await client.users.change(name, { administrator: !revoke });
      output.result(user, `${user.name} is ${user.administrator ? "an" : "no"} administrator.`);
    });
}
