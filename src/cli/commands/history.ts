import { ago } from "../../contract/wording.js";
import { wholeNumber } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";

export function historyCommands(context: Context): Subcommand[] {
  return [snapshot(context), history(context), rewind(context)];
}

function snapshot({ client, output, progress }: Context) {
  return new Subcommand("snapshot", {
    summary: "Save a workspace's files as they are now",
    details: "Prints the snapshot's id. Processes run on, and are not saved.",
    examples: ["coppice snapshot app installed"],
  })
    .argument("<name>", "the workspace")
    .argument("[label]", "a name that works in place of the id")
    .action(async (name: string, label: string | undefined) => {
      const taken = await progress.during("Taking a snapshot", () => client.workspace(name).snapshot(label));
      output.result({ snapshot: taken }, taken.id);
    });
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

function rewind({ client, output, progress }: Context) {
  return new Subcommand("rewind", {
    summary: "Go back to a snapshot's files",
    details:
      "It ends every process and saves the present files first, so it can be undone. Services start again at the next use.",
    examples: ["coppice rewind app installed"],
  })
    .argument("<name>", "the workspace")
    .argument("<snapshot>", "an id or a label, from `coppice history`")
    .action(async (name: string, wanted: string) => {
      const result = await progress.during("Rewinding", () => client.workspace(name).rewind(wanted));
      output.result(result, `Rewound to ${result.snapshot.id}. To undo it: coppice rewind ${name} ${result.saved.id}`);
    });
}
