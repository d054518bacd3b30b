import { describeUnpulled } from "../../contract/code-wording.js";
import { Refusal } from "../../contract/errors.js";
import { count, someOf } from "../../contract/wording.js";
import type { Workspace } from "../../sdk/index.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { several, toEach } from "../each.js";
import { Failure } from "../failure.js";
import { agrees, canAsk } from "../prompt.js";
import { oneLine } from "../text.js";

/** A workspace whose git hangs can still be deleted. */
const checkMs = 60_000;

export function deleteCommand(context: Context): Subcommand {
  const { client, progress } = context;
  const command: Subcommand = new Subcommand("delete", {
    summary: "Delete a workspace for good",
    details:
      "Its files, snapshots, logs and links go, and their disk space comes back. Its forks stay whole. " +
      "It first names any work that was never pulled.",
    examples: ["coppice delete 'idea-*'", "coppice delete app-3 --yes"],
  })
    .argument("<name>", several)
    .option("--yes", "do it without asking, though it cannot be undone")
    .action(async (name: string, { yes }: { yes?: boolean }) => {
      const workspaces = await client.match(name);
      const losses = await progress.during("Looking for work that was never pulled", () => lossesOf(workspaces));
      if (!yes) await confirm(context, workspaces, losses);
      await toEach(context, command, name, {
        doing: `Deleting ${name}`,
        workspaces,
        async run(doomed) {
          const deleted = await doomed.delete();
          const loss = losses.get(doomed);
          const text = `Deleted ${deleted.workspace.name} (${deleted.workspace.id}).${loss ? ` It ${loss.past}` : ""}`;
          return { json: { ...deleted, unpulled: loss ? loss.unpulled : null }, text };
        },
      });
    });
  return command;
}

/** Work that a delete would take along. `unpulled` is "unknown" where the workspace could not be read. */
interface Loss {
  unpulled: object | "unknown";
  present: string;
  past: string;
}

async function lossesOf(workspaces: Workspace[]): Promise<Map<Workspace, Loss>> {
  const { settleEach } = await import("../../sdk/each.js");
  const read = (workspace: Workspace) => workspace.codeSummary({ signal: AbortSignal.timeout(checkMs) });
  const losses = new Map<Workspace, Loss>();
  for (const settled of await settleEach(workspaces, read, { atOnce: 4 })) {
    if ("error" in settled) {
      const { error } = settled;
      if (error instanceof Refusal && error.code === "workspace_not_found" && workspaces.length === 1) throw error;
      const said = `could not be checked for work that was never pulled (${oneLine(error.message.split("\n")[0] ?? "")}).`;
      losses.set(settled.workspace, { unpulled: "unknown", present: said, past: said });
    } else if (settled.result?.unpulled) {
      const work = `work that was never pulled: ${oneLine(describeUnpulled(settled.result))}.`;
      losses.set(settled.workspace, { unpulled: settled.result.unpulled, present: `has ${work}`, past: `had ${work}` });
    }
  }
  return losses;
}

async function confirm({ output }: Context, workspaces: Workspace[], losses: Map<Workspace, Loss>): Promise<void> {
  const names = someOf(
    workspaces.map(({ name }) => name),
    10,
  );
  const all = workspaces.length > 1 ? `${count(workspaces.length, "workspace")} (${names})` : names;
  const warnings = [...losses].map(([{ name }, { present }]) => `${name} ${present}`);
  const asks = canAsk() && !output.json;
  if (asks) for (const warning of warnings) output.note(warning);
  if (asks && (await agrees(`Delete ${all} for good?`))) return;
  throw new Failure(
    "confirmation_needed",
    asks ? "Nothing was deleted." : [`Deleting ${all} cannot be undone.`, ...warnings].join("\n"),
    asks ? "`coppice archive` keeps everything." : "Add --yes, or use `coppice archive`, which keeps everything.",
    { unpulled: Object.fromEntries([...losses].map(([{ name }, { unpulled }]) => [name, unpulled])) },
  );
}
