import { resolve } from "node:path";
import { Option } from "commander";
import { describeReach, presetNames } from "../../contract/secret-terms.js";
import { count } from "../../contract/wording.js";
import type { Secret, SecretRequest } from "../../sdk/index.js";
import { repeated } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import { readHidden } from "../hidden-input.js";
import { restartOption, showChange } from "../stale-services.js";
import { shorten } from "../text.js";
import { importSecretsCommand } from "./secrets-import.js";

export function secretCommands(context: Context): Subcommand[] {
  const secret = new Subcommand("secret", {
    summary: "Let workspaces use keys that they cannot read",
    examples: ["coppice secret add STRIPE_KEY --host api.stripe.com", "coppice secret grant STRIPE_KEY app"],
  });
  const commands = [
    add(context),
    list(context),
    ...grants(context),
    rotate(context),
    remove(context),
    importSecretsCommand(context),
    rotateKey(context),
  ];
  for (const command of commands) secret.addCommand(command);
  return [secret];
}

interface Source {
  fromEnv?: string;
  fromFile?: string;
  restart?: boolean;
}

const named = (command: Subcommand) =>
  command.argument("<secret>", "the secret's name, which is its variable's").addOption(restartOption());

const withSource = (command: Subcommand) =>
  named(command)
    .argument("[never...]", "the value is never an argument")
    .usage("[options] <secret>")
    .addOption(
      new Option("--from-env <variable>", "keep only a reference to this variable of the server's").conflicts(
        "fromFile",
      ),
    )
    .option("--from-file <path>", "keep only a reference to this file of the server's, which is read at each use");

async function sourceOf(name: string, { fromEnv, fromFile }: Source, extra: string[]) {
  if (extra.length > 0 || name.includes("=")) {
    const remedy = "Pipe it in, or type it at the prompt. This one may now be in your shell's history.";
    throw new Failure("invalid_usage", "A secret's value is never an argument.", remedy);
  }
  if (fromEnv) return { reference: { variable: fromEnv } };
  return fromFile
    ? { reference: { file: resolve(fromFile) } }
    : { value: await readHidden(`Value of ${name} (not shown): `) };
}

type AddOptions = Source &
  Pick<SecretRequest, "preset" | "username" | "written" | "file" | "replace"> &
  Record<"host" | "method" | "path", string[]>;

function add(context: Context) {
  const { client, output } = context;
  return withSource(
    new Subcommand("add", {
      summary: "Add a secret, from standard input or a hidden prompt",
      details: "Workspaces get a placeholder, which the server replaces in requests to the secret's hosts.",
      examples: [
        "gh auth token | coppice secret add GITHUB_TOKEN",
        "coppice secret add KEY --host api.example.com --method GET --path /v1/",
      ],
    }),
  )
    .option("--host <host[:port]...>", "where the value may go; 443 unless a port is given", repeated)
    .addOption(
      new Option("--preset <service>", "its hosts, and its tools' set-up; implied by the usual names").choices(
        presetNames,
      ),
    )
    .option("--method <method>", "only with this method; may be repeated", repeated)
    .option("--path <prefix>", "only under this path; may be repeated", repeated)
    .option("--username <name>", "what git sends with it (default: x-access-token)")
    .option("--written", "give workspaces the real value, which they can READ")
    .option("--file <path>", "the same, as this file of the workspace")
    .option("--replace", "overwrite a secret of this name, and keep its grants and the terms that you leave out")
    .action(async (name: string, extra: string[], options: AddOptions) => {
      const { host: hosts, method: methods, path: paths, preset, username, written, file, replace } = options;
      const source = await sourceOf(name, options, extra);
      const secret = await client.secrets.add({
        name,
        hosts,
        methods,
        paths,
        preset,
        username,
        written,
        file,
        replace,
        ...source,
      });
      await showChange(context, secret, `Added ${name}: ${describeReach(secret)}.`, options.restart);
      output.note(`Give it to a workspace: coppice secret grant ${name} WORKSPACE`);
    });
}

function list({ client, output }: Context) {
  return new Subcommand("list", {
    summary: "List secrets, never their values",
    examples: ["coppice secret list", "coppice secret list app"],
  })
    .argument("[workspace]", "only those that it has")
    .action(async (workspace: string | undefined) => {
      const secrets: (Secret & { workspaces?: string[] })[] = await (workspace
        ? client.secrets.of(workspace)
        : client.secrets.list());
      const rows = secrets.map((each) => [
        each.name,
        describeReach(each),
        shorten(each.workspaces?.join(", ") ?? workspace ?? "", 60) || "-",
      ]);
      output.list({ secrets }, ["SECRET", "IS", "WORKSPACES"], rows, "No secrets.");
    });
}

function grants(context: Context) {
  const { client, output } = context;
  const verbs = [
    ["grant", "Give a secret to a workspace and its forks", "Commands that start from now on have its variable."],
    ["revoke", "Take a secret from a workspace and its forks", "It holds from their next request."],
  ] as const;
  return verbs.map(([verb, summary, details]) =>
    named(new Subcommand(verb, { summary, details, examples: [`coppice secret ${verb} GITHUB_TOKEN app`] }))
      .argument("<workspace>", "the workspace")
      .action(async (name: string, workspace: string, { restart }: Source) => {
        const secret = await client.secrets[verb](name, workspace);
        const said = verb === "grant" ? `have ${name}: ${describeReach(secret)}` : `no longer have ${name}`;
        await showChange(context, secret, `${workspace} and its forks ${said}.`, restart);
        if (verb === "revoke" && secret.readable_by_workspace)
          output.note("They could read it, and may have kept a copy. Change it where it was issued.");
      }),
  );
}

function rotate(context: Context) {
  const { client } = context;
  const command = new Subcommand("rotate", {
    summary: "Give a secret a new value",
    examples: ["coppice secret rotate GITHUB_TOKEN <new-token"],
  });
  return withSource(command).action(async (name: string, extra: string[], options: Source) => {
    const secret = await client.secrets.rotate(name, await sourceOf(name, options, extra));
    const said = `Rotated ${name}.${secret.readable_by_workspace ? " Processes that run may still have the old value." : ""}`;
    await showChange(context, secret, said, options.restart);
  });
}

function remove(context: Context) {
  const { client } = context;
  return named(
    new Subcommand("remove", {
      summary: "Take a secret from every workspace, and forget it",
      examples: ["coppice secret remove GITHUB_TOKEN"],
    }),
  ).action(async (name: string, { restart }: Source) =>
    showChange(context, await client.secrets.remove(name), `Removed ${name}.`, restart),
  );
}

function rotateKey({ client, output }: Context) {
  return new Subcommand("rotate-key", {
    summary: "Encrypt every secret under a new key",
    examples: ["coppice secret rotate-key"],
  }).action(async () => {
    const result = await client.secrets.rotateKey();
    output.result(result, `Encrypted ${count(result.resealed, "secret")} under a new key. Back the key up again.`);
    if (result.unreadable > 0)
      output.note(`${result.unreadable} more were sealed with a key that the server does not have.`);
  });
}
