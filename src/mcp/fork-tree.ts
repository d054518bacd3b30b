import type { Lineage } from "../contract/workspaces.js";
import { countByState, counted, fitLines } from "./text.js";

type Fork = Lineage["descendants"][number] & { depth: number };

const line = ({ depth, name, state }: Fork) => `${"  ".repeat(depth)}${name}: ${state}`;

/** An indented tree of about `bytes`. When it does not all fit, the nearest generations stay. */
export function forkTree(rootId: string, descendants: Lineage["descendants"], bytes: number): string[] {
  // Oldest first, so a parent's depth is known before its forks'.
  const depths = new Map([[rootId, 0]]);
  const forks = descendants.map((fork) => {
    const depth = (depths.get(fork.parent_id) ?? 0) + 1;
    depths.set(fork.id, depth);
    return { ...fork, depth };
  });
  forks.sort((a, b) => a.depth - b.depth);

  const { lines, leftOut } = fitLines(forks, line, bytes);
  const shown = forks.slice(0, lines.length);
  const below = (id: string): string[] =>
    shown.filter((fork) => fork.parent_id === id).flatMap((fork) => [line(fork), ...below(fork.id)]);

  if (!leftOut.length) return below(rootId);
  return [
    ...below(rootId),
    `Left out: ${counted(leftOut.length, "more fork")} (${countByState(leftOut)}). Find them with list_environments and \`match\`.`,
  ];
}
