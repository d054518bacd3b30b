import { ago } from "../../contract/wording.js";
import { wholeNumber } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { several, toEach } from "../each.js";

export function historyCommands(context: Context): Subcommand[] {
  return [snapshot(context), history(context), rewind(context)];
}

function snapshot(context: Context) {
  return new Subcommand("snapshot", {
    summary: "Save a workspace's files as they are now",
    details: "Prints the snapshot's id. Processes run on, and are not saved.",
    examples: ["coppice snapshot app installed"],
  })
    .argument("<name>", several)
    .argument("[label]", "a name that works in place of the id")
    .action((name: string, label: string | undefined, _, command: Subcommand) =>
      toEach(context, command, name, {
        doing: "Taking a snapshot",
        isNameless: true,
        async run(workspace) {
          const snapshot = await workspace.snapshot(label);
          return { json: { snapshot }, text: snapshot.id };
        },
      }),
    );
}

function history({ client, output }: Context) {
  return new Subcommand("history", {
    summary: "List a workspace's snapshots, newest first",
    details: "Each pause, fork and rewind takes one too. * marks the one that the present files grew from.",
    examples: ["coppice history app"],
  })
    .argument("<name>", "the workspace")
    .option("--limit <n>", "how many to list", wholeNumber(1, 100_000), 100)
    .action(async (name: string, { limit }: { limit: number }) => {
      const snapshots = await client.workspace(name).snapshots(limit);
      const rows = snapshots.map(({ id, head, cause, created_at_ms, label }) => [
        head ? "*" : "",
        id,
        cause,
        ago(created_at_ms),
        label ?? "",
      ]);
      output.list(
        { snapshots },
        ["", "SNAPSHOT", "CAUSE", "TAKEN", "LABEL"],
        rows,
        `No snapshots. Take one: coppice snapshot ${name}`,
      );
      if (rows.length === limit) output.note("There may be older ones: raise --limit.");
    });
}

function rewind(context: Context) {
  return new Subcommand("rewind", {
    summary: "Go back to a snapshot's files",
    details:
      "It ends every process and saves the present files first, so it can be undone. Services start again at the next use.",
    examples: ["coppice rewind app installed"],
  })
    .argument("<name>", several)
    .argument("<snapshot>", "an id or a label, from `coppice history`")
    .action((name: string, wanted: string, _, command: Subcommand) =>
      toEach(context, command, name, {
        doing: "Rewinding",
        isNameless: true,
        async run(workspace) {
          const json = await workspace.rewind(wanted);
          return {
            json,
            text: `Rewound to ${json.snapshot.id}. To undo it: coppice rewind ${workspace.name} ${json.saved.id}`,
          };
        },
      }),
    );
}
