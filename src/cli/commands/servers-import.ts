import { Subcommand } from "../command.js";
import type { Context } from "../context.js";

export function importCommand(_context: Context): Subcommand {
  return new Subcommand("import", {
    summary: "Save the servers of a client's config",
    examples: ["coppice servers import .mcp.json"],
  });
}
