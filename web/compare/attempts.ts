import type { WorkspaceOverview } from "../../src/sdk/index.js";

export type Attempt = WorkspaceOverview;

const shownAtFirst = 4;
/** No name starts with a dash. */
const none = "-";

/** Those that the URL names. Where it is silent, the first few, with the page's own workspace among them. */
export function shownOf(attempts: Attempt[], named: string, ownId: string): Attempt[] {
  const names = named.split(",");
  if (named) return attempts.filter(({ id, name }) => names.includes(name) || names.includes(id));
  const own = attempts.slice(shownAtFirst).filter(({ id }) => id === ownId);
  return [...attempts.slice(0, shownAtFirst - own.length), ...own];
}

export const namesOf = (shown: Attempt[]) => shown.map(({ name }) => name).join(",") || none;
