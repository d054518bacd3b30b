import type { Subcommand } from "../command.js";
import type { Context } from "../context.js";

export function planCommands(_context: Context): Subcommand[] {
  return [];
}

/** Those under `coppice user`. */
export function userPlanCommands(_context: Context): Subcommand[] {
  return [];
}
