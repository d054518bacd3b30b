import type { ToolFilter } from "./external.js";
import { matches } from "./patterns.js";

/** As clients spell a name for a model, and so in their settings. */
export const plainName = (name: string) => name.replace(/[^\w-]/g, "_");

/** Whether a server's tool, by the server's own name for it, is offered. */
export function isOffered({ include, exclude }: ToolFilter, tool: string): boolean {
  const isIn = (patterns: string[]) => patterns.some((each) => matches(each, tool) || matches(each, plainName(tool)));
  return (!include || isIn(include)) && !(exclude && isIn(exclude));
}
