import { ago, count, size } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes } from "../failure.js";
import { requireLinux } from "./server.js";

export function backupCommands(context: Context): Subcommand[] {
  return [backup(context), restore(context)];
}

function backup({ client, output, progress }: Context) {
  return new Subcommand("backup", {
    summary: "Copy the whole home to the server's COPPICE_BLOB_URL",
    details:
      "For an administrator. Workspaces run on, and only what is new is sent. If it has to leave something out, it stores the rest and exits with 1.",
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
          each.omissions.length > 0 ? "NO" : "yes",
        ]);
        return output.list(
          { backups },
          ["ID", "MADE", "WORKSPACES", "ADDED", "WHOLE"],
          rows,
          "No backups. Make one: coppice backup",
        );
      }
      const made = await progress.during("Backing up", (update) =>
        client.backUp({ onProgress: ({ message }) => update(message) }),
      );
      output.result({ backup: made }, made.id);
      output.note(`Backed up ${count(made.workspaces, "workspace")}, and sent ${size(made.uploaded_bytes)}.`);
    });
}

interface RestoreFlags {
  config?: string;
  keepCredentials?: boolean;
  dropOwners?: boolean;
}

const accessKept = "Credentials, accounts and links are as they were then. Revoke again any that were revoked since.";
const accessEnded = [
  "Every credential, key, session, connector and link is revoked, since some may have been after the backup.",
  "Secrets, their grants and network policies are as they were then.",
  "The first account's new credential is in the home's owner.token. Other accounts are disabled.",
  "To let someone back in, run `coppice user enable NAME` and `coppice user rotate NAME`.",
].join("\n");

function restore({ output, progress }: Context) {
  return new Subcommand("restore", {
    summary: "Fill a new home from a backup",
    details:
      "Run it on the server's machine, before the home's first start, with the COPPICE_BLOB_URL and the " +
      "COPPICE_BACKUP_PASSWORD of the backup. With COPPICE_DATABASE_URL, the rows go to Postgres. " +
      "It revokes every credential and link, and disables every account but the first, unless told to keep them.",
    examples: ["COPPICE_HOME=/var/lib/coppice coppice restore"],
  })
    .argument("[id]", "the backup (default: the newest)")
    .option("--config <file>", "the config file (default: COPPICE_CONFIG, or coppice.toml in the home)")
    .option("--keep-credentials", "keep credentials, accounts and links as they were, even those revoked since")
    .option("--drop-owners", "without subordinate ids, give root the files of workspaces' other users")
    .action(async (id: string | undefined, flags: RestoreFlags, command: Subcommand) => {
      requireLinux();
      const { restore } = await import("../../server/launch.js");
      const { backup, newestWhole } = await progress.during("Restoring", (report) => restore({ ...flags, id, report }));
      const what = `${count(backup.workspaces, "workspace")} as of ${new Date(backup.created_at_ms).toISOString()}`;
      output.result({ backup }, `Restored ${what}. None runs.\n${flags.keepCredentials ? accessKept : accessEnded}`);
      if (backup.omissions.length === 0) return;
      const instead = newestWhole ? [`The newest whole one is ${newestWhole}, which another new home can take.`] : [];
      output.error(["The backup is incomplete, and so is this home.", ...backup.omissions, ...instead].join("\n"));
      command.exitCode = exitCodes.failed;
    });
}
