type Member = { id: string; parent_id: string | null };

export interface Branch<Workspace> {
  workspace: Workspace;
  /** Its forks that have forks of their own, and those that have none. */
  branches: Branch<Workspace>[];
  leaves: Workspace[];
  /** The generations below it. */
  depth: number;
}

/** The trees that hold the `wanted` workspaces, with the ancestors that join them. `all` is oldest first. */
export function familiesOf<Workspace extends Member>(all: Workspace[], wanted: Workspace[]): Branch<Workspace>[] {
  const kept = new Set<string | null>(wanted.map(({ id }) => id));
  const known = new Set<string | null>(all.map(({ id }) => id));
  const forks = new Map<string | null, Branch<Workspace>[]>();
  // A fork is younger than its parent, so going backwards finds each branch whole.
  for (const workspace of all.toReversed()) {
    if (!kept.has(workspace.id)) continue;
    const parent = known.has(workspace.parent_id) ? workspace.parent_id : null;
    kept.add(parent);
    const own = (forks.get(workspace.id) ?? []).reverse();
    const siblings = forks.get(parent) ?? [];
    forks.set(parent, siblings);
    siblings.push({
      workspace,
      branches: own.filter(({ depth }) => depth > 0),
      leaves: own.filter(({ depth }) => depth === 0).map((leaf) => leaf.workspace),
      depth: own.reduce((most, { depth }) => Math.max(most, depth + 1), 0),
    });
  }
  return forks.get(null) ?? [];
}
