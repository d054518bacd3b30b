import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { importCommand } from "./servers-import.js";

export function externalServerCommands(context: Context): Subcommand[] {
  const servers = new Subcommand("servers", {
    summary: "Manage external MCP servers",
    examples: ["coppice servers list"],
  });
  return [servers.addCommand(importCommand(context))];
}
