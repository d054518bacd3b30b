import type { Subcommand } from "../command.js";
import type { Context } from "../context.js";

export function forwardCommands(_context: Context): Subcommand[] {
  return [];
}
