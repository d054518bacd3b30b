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
      .action(async ({ repair }: { repair?: boolean }, command: Subcommand) => {
        const report = await progress.during("Checking the home", () => client.fsck({ repair }));
        const { ok, findings, set_aside } = report;
        const lines = findings.length > 0 ? findings.map(describe) : ["Nothing is wrong."];
        if (findings.some(({ state }) => state === "repairable")) lines.push("Run `coppice fsck --repair`.");
        if (set_aside.length > 0) {
          lines.push(
            `The home's disk/lost+found holds ${count(set_aside.length, "item")}. Take out what you need, and delete the rest.`,
          );
        }
        output.result(report, lines.join("\n"));
        if (!ok) command.exitCode = exitCodes.failed;
      }),
  ];
}
