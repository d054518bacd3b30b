import { count, size } from "../../contract/wording.js";
import { repeated } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { several, toEach } from "../each.js";
import { Failure } from "../failure.js";
import { table } from "../text.js";
import { deleteCommand } from "./delete.js";

export function housekeepingCommands(context: Context): Subcommand[] {
  return [pause(context), archive(context), unarchive(context), deleteCommand(context), prune(context), du(context)];
}

function pause(context: Context) {
  return new Subcommand("pause", {
    summary: "End a workspace's processes and keep its files",
    details:
      "The next command, or a visit to one of its links, wakes it, and its services start again. Harmless when it is not running.",
    examples: ["coppice pause app", "coppice pause 'app-*'"],
  })
    .argument("<name>", several)
    .action((name: string, _, command: Subcommand) =>
      toEach(context, command, name, {
        doing: `Pausing ${name}`,
        async run(workspace) {
          const json = await workspace.pause();
          const { name } = json.workspace;
          return { json, text: json.released ? `Paused ${name}. Its files are kept.` : `${name} was not running.` };
        },
      }),
    );
}

function archive(context: Context) {
  return new Subcommand("archive", {
    summary: "Pause a workspace, put it away, and free its name",
    details: "Nothing is deleted, and its forks are untouched.",
    examples: ["coppice archive app-3", "coppice archive 'app-*'"],
  })
    .argument("<name>", several)
    .action((name: string, _, command: Subcommand) =>
      toEach(context, command, name, {
        doing: `Archiving ${name}`,
        async run(workspace) {
          const json = await workspace.archive({ pause: true });
          return { json, text: `Archived ${json.workspace.name} (${json.workspace.id}). Nothing was deleted.` };
        },
      }),
    );
}

function unarchive({ client, output }: Context) {
  return new Subcommand("unarchive", {
    summary: "Bring an archived workspace back",
    examples: ["coppice unarchive app-3"],
  })
    .argument("<name>", "the newest archived workspace of this name, or an id from `coppice list --all`")
    .option("--name <name>", "a new name, if another workspace has taken its own")
    .action(async (name: string, options: { name?: string }) => {
      const result = await client.workspace(name).unarchive(options.name);
      output.result(result, `${result.workspace.name} is back.`);
    });
}

function prune(context: Context) {
  return new Subcommand("prune", {
    summary: "Free disk by dropping a workspace's history",
    details:
      "A deleted file takes room for as long as a snapshot has it. This pauses the workspace, and keeps its present " +
      "files and the snapshots that forks were made from. It works when the account is over its disk limit.",
    examples: ["coppice prune app --yes", "coppice prune app --remove node_modules --remove /tmp/dump --yes"],
  })
    .argument("<name>", several)
    .option("--remove <path>", "delete this file or directory first; may be repeated", repeated)
    .option("--yes", "do it, though it cannot be undone")
    .action(async (name: string, { remove, yes }: { remove?: string[]; yes?: boolean }, command: Subcommand) => {
      if (!yes) throw new Failure("confirmation_needed", `Pruning ${name} cannot be undone.`, "Add --yes.");
      await toEach(context, command, name, {
        doing: `Pruning ${name}`,
        async run(each) {
          const json = await each.prune(remove);
          const { workspace, snapshots_deleted, freed_bytes } = json;
          const text =
            `Pruned ${workspace.name}: ${count(snapshots_deleted, "snapshot")} deleted, ${size(freed_bytes)} freed.` +
            (remove && freed_bytes === 0
              ? " What a parent or a fork shares takes room until that one is deleted: see SHARED in `coppice du`."
              : "");
          return { json, text };
        },
      });
    });
}

function du({ client, output, progress }: Context) {
  return new Subcommand("du", {
    summary: "Show the disk that workspaces use",
    details: "OWN is what deleting one would free, its history included. SHARED it has in common with relatives.",
    examples: ["coppice du", "coppice du 'app-*'"],
  })
    .argument("[name]", `${several} (default: all)`)
    .action(async (name: string | undefined) => {
      const wanted =
        name === undefined ? undefined : await Promise.all((await client.match(name)).map((each) => each.status()));
      const usage = await progress.during("Measuring", () => client.diskUsage());
      const workspaces = usage.workspaces.filter(
        ({ workspace }) => wanted?.some((each) => each.workspace.id === workspace.id) ?? true,
      );
      const rows = workspaces.map(({ workspace, own_bytes, shared_bytes }) => [
        workspace.name,
        size(own_bytes),
        size(shared_bytes),
        workspace.id,
      ]);
      output.result({ ...usage, workspaces }, table([["NAME", "OWN", "SHARED", "ID"], ...rows]));
      output.note(`All workspaces together: ${size(usage.total_bytes)}.`);
    });
}
