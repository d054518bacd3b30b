import { ago } from "../../contract/wording.js";
import type { SaveTemplateOptions, Template } from "../../sdk/index.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";

const force = ["--force", "share it although it holds the value of one of your secrets"] as const;

export function templateCommands(context: Context): Subcommand[] {
  const template = new Subcommand("template", {
    summary: "Keep prepared workspaces to create from",
    examples: ["coppice template save stack app", "coppice create fix --template stack"],
  });
  for (const command of [save, list, share, unshare, remove]) template.addCommand(command(context));
  return [template];
}

const sharing = ({ shared, owner, name }: Template) =>
  shared
    ? `Every account can create from it, as ${owner}/${name}. They get its files and its services' variables, and none of your secrets.`
    : "Only this account can create from it.";

function save({ client, output, progress }: Context) {
  return new Subcommand("save", {
    summary: "Save a workspace's present files, services and network policy as a template",
    details: "The workspace runs on. The template has none of its secrets, and outlives it.",
    examples: ["coppice template save stack app", "coppice template save stack app --replace --share"],
  })
    .argument("<name>", "what to call the template")
    .argument("<workspace>", "the prepared workspace")
    .option("--description <text>", "shown in the list")
    .option("--share", "let every account of the server create from it")
    .option("--replace", "replace the template of that name")
    .option(...force)
    .action(async (name: string, workspace: string, options: SaveTemplateOptions & { share?: boolean }) => {
      const template = await progress.during("Saving", () =>
        client.templates.save(name, workspace, { ...options, shared: options.share }),
      );
      output.result({ template }, template.name);
      output.note(`Saved. ${sharing(template)} Use it: coppice create --template ${template.name}`);
    });
}

function list({ client, output }: Context) {
  return new Subcommand("list", {
    summary: "List your templates, your cached dev container set-ups, and the templates that others share",
    examples: ["coppice template list"],
  }).action(async () => {
    const templates = await client.templates.list();
    const rows = templates.map(({ name, shared, cache, image, services, created_at_ms, description }) => [
      name,
      cache ? "cache" : shared ? "shared" : "private",
      image,
      services.join(", ") || "-",
      ago(created_at_ms),
      description ?? "",
    ]);
    const heading = ["NAME", "KIND", "IMAGE", "SERVICES", "SAVED", "DESCRIPTION"];
    output.list({ templates }, heading, rows, "No templates. Save one: coppice template save NAME WORKSPACE");
  });
}

function share({ client, output, progress }: Context) {
  return new Subcommand("share", {
    summary: "Let every account of the server create from a template",
    examples: ["coppice template share stack"],
  })
    .argument("<name>", "the template")
    .option(...force)
    .action(async (name: string, options: { force?: boolean }) => {
      const template = await progress.during("Looking for secrets", () => client.templates.share(name, true, options));
      output.result({ template }, sharing(template));
    });
}

function unshare({ client, output }: Context) {
  return new Subcommand("unshare", {
    summary: "Keep a template to yourself again",
    examples: ["coppice template unshare stack"],
  })
    .argument("<name>", "the template")
    .action(async (name: string) => {
      const template = await client.templates.share(name, false);
      output.result({ template }, `${sharing(template)} What others have created stays theirs.`);
    });
}

function remove({ client, output }: Context) {
  return new Subcommand("remove", {
    summary: "Remove a template",
    details: "Workspaces that were made from it stay whole.",
    examples: ["coppice template remove stack"],
  })
    .argument("<name>", "the template")
    .action(async (name: string) => {
      const template = await client.templates.remove(name);
      output.result({ template }, `Removed ${template.name}.`);
    });
}
