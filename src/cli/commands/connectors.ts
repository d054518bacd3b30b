import type { Subcommand } from "../command.js";
import type { Context } from "../context.js";

export function connectorCommands(_context: Context): Subcommand[] {
  return [];
}
