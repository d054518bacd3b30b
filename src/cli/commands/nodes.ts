import { describeCache, describeDisk, describeLimitations } from "../../contract/fleet-wording.js";
import { ago } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { oneLine, table } from "../text.js";

export function nodeCommands({ client, output }: Context): Subcommand[] {
  const command = new Subcommand("nodes", {
    summary: "List the machines that run workspaces",
    details:
      "For an administrator. Outside a fleet there is one. Only a ready node is given workspaces. " +
      "UNSENT counts the layers that a node has and the storage does not have yet.",
    examples: ["coppice nodes"],
  }).action(async () => {
    const nodes = await client.nodes();
    const rows = nodes.map((node) => [
      node.name,
      node.state,
      String(node.workspaces),
      describeDisk(node),
      describeCache(node),
      String(node.cache?.unsent ?? "-"),
      node.version ?? "-",
      node.seen_at_ms === null ? "never" : ago(node.seen_at_ms),
    ]);
    const heading = ["NODE", "STATE", "RUNNING", "DISK FREE", "CACHE", "UNSENT", "VERSION", "SEEN"];
    const limitations = describeLimitations(nodes).map((line) => `  ${oneLine(line)}`);
    if (!limitations.length) return output.list({ nodes }, heading, rows, "No nodes. Check that the agents run.");
    output.result({ nodes }, [table([heading, ...rows]), "", "Limitations:", ...limitations].join("\n"));
  });
  return [command];
}
