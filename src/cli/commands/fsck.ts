import type { Finding } from "../../contract/fsck.js";
import { count } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes } from "../failure.js";

const headings = { repairable: "Can be repaired", repaired: "Repaired", unrepairable: "CANNOT BE REPAIRED" };

function describe({ state, detail, workspaces, remedy }: Finding): string {
  const touched = workspaces.map(({ name, user }) => `${name} (${user})`).join(", ");
  return [
    `${headings[state]}: ${detail}`,
    ...(touched ? [`Touches: ${touched}`] : []),
    ...(state === "repaired" ? [`Done: ${remedy.replace("A repair", "The repair")}`] : remedy.split("\n")),
  ].join("\n  ");
}

export function fsckCommands({ client, output, progress }: Context): Subcommand[] {
  return [
    new Subcommand("fsck", {
      summary: "Check the server's rows against its files",
      details: "For an administrator. Safe while workspaces run. Exits with 1 if anything is left wrong.",
      examples: ["coppice fsck", "coppice fsck --repair"],
    })
      .option("--repair", "mend what can be mended; what may hold work is set aside, and never deleted")
      .option("--recover <id>", "make a workspace of a layer that was set aside")
      .action(async (options: { repair?: boolean; recover?: string }, command: Subcommand) => {
        const report = await progress.during("Checking the home", () => client.fsck(options));
        const { ok, findings, set_aside, recovered } = report;
        const lines = findings.length > 0 ? findings.map(describe) : ["Nothing is wrong."];
        if (findings.some(({ state }) => state === "repairable")) lines.push("Run `coppice fsck --repair`.");
        if (set_aside.length > 0) {
          lines.push(
            `Set aside, in the home's disk/lost+found or a fleet's storage, ${count(set_aside.length, "item")}:`,
            ...set_aside.map((name) => `  ${name}`),
            "`coppice fsck --recover ID` makes a workspace of a layer. A .log file holds a job's output. Delete the rest.",
          );
        }
        if (recovered) lines.push(`The workspace ${recovered.name} has that layer's files.`);
        output.result(report, lines.join("\n"));
        if (!ok) command.exitCode = exitCodes.failed;
      }),
  ];
}
