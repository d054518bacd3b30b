import { createHash } from "node:crypto";

/** Model APIs take a tool's name only as up to 64 letters, digits, dashes and underscores. */
const longestName = 64;
const longestPrefix = 32;
const separator = "__";

const plain = (text: string) => text.replace(/[^\w-]+/g, "_");

function withHash(start: string, original: string, length: number): string {
  return `${start.slice(0, length - 9)}-${createHash("sha256").update(original).digest("hex").slice(0, 8)}`;
}

/** Has no `__` and no `_` at its end, so the first `__` of a tool's name always ends the prefix. */
export function prefixFor(server: string): string {
  const prefix = plain(server).replace(/_+/g, "_").replace(/^_|_$/g, "");
  return prefix && prefix.length <= longestPrefix ? prefix : withHash(prefix || "server", server, longestPrefix);
}

export const prefixOf = (toolName: string) => toolName.slice(0, Math.max(0, toolName.indexOf(separator)));

/** Gives each of a server's tools its public name, whatever their order. A name that is fit already is kept. */
export function toolNamer(prefix: string, tools: string[]): (tool: string) => string {
  const spell = (tool: string) => prefix + separator + plain(tool);
  const uses = new Map<string, number>();
  for (const tool of new Set(tools)) uses.set(spell(tool), (uses.get(spell(tool)) ?? 0) + 1);
  return (tool) => {
    const name = spell(tool);
    const fits = name.length <= longestName && (plain(tool) === tool || uses.get(name) === 1);
    return fits ? name : withHash(name, tool, longestName);
  };
}
