import { ago, count, size } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { requireLinux } from "./server.js";

export function backupCommands(context: Context): Subcommand[] {
  return [backup(context), restore(context)];
}

function backup({ client, output, progress }: Context) {
  return new Subcommand("backup", {
    summary: "Copy the whole home to the server's COPPICE_BLOB_URL",
    details: "For an administrator. Workspaces run on, and only what is new is sent.",
    examples: ["coppice backup", "coppice backup --list"],
  })
    .option("--list", "list the backups that are there, and make none")
    .action(async ({ list }: { list?: boolean }) => {
      if (list) {
        const backups = await client.backups();
        const rows = backups.map((each) => [
          each.id,
          ago(each.created_at_ms),
          String(each.workspaces),
          size(each.uploaded_bytes),
        ]);
        return output.list(
          { backups },
          ["ID", "MADE", "WORKSPACES", "ADDED"],
          rows,
          "No backups. Make one: coppice backup",
        );
      }
      const made = await progress.during("Backing up", (update) =>
        client.backUp({ onProgress: ({ message }) => update(message) }),
      );
      output.result({ backup: made }, made.id);
      output.note(`Backed up ${count(made.workspaces, "workspace")}, and sent ${size(made.uploaded_bytes)}.`);
      for (const omission of made.omissions) output.note(omission);
    });
}

function restore({ output, progress }: Context) {
  return new Subcommand("restore", {
    summary: "Fill a new home from a backup",
    details:
      "Run it on the server's machine, before the home's first start, with the COPPICE_BLOB_URL and the " +
      "COPPICE_BACKUP_PASSWORD of the backup. With COPPICE_DATABASE_URL, the rows go to Postgres.",
    examples: ["COPPICE_HOME=/var/lib/coppice coppice restore"],
  })
    .argument("[id]", "the backup (default: the newest)")
    .option("--config <file>", "the config file (default: COPPICE_CONFIG, or coppice.toml in the home)")
    .action(async (id: string | undefined, { config }: { config?: string }) => {
      requireLinux();
      const { restore } = await import("../../server/launch.js");
      const restored = await progress.during("Restoring", (report) => restore({ id, config, report }));
      const what = `${count(restored.workspaces, "workspace")} as of ${new Date(restored.created_at_ms).toISOString()}`;
      output.result(
        { backup: restored },
        [`Restored ${what}. None runs, and every credential is as it was then.`, ...restored.omissions].join("\n"),
      );
    });
}
