import pLimit from "p-limit";
import type { Workspace } from "./workspace.js";

export type Settled<Result> = { workspace: Workspace } & ({ result: Result } | { error: Error });

export interface EachOptions {
  atOnce?: number;
  /** Once it has aborted, no more are started. */
  signal?: AbortSignal | undefined;
}

/** Does the same to each workspace, a few at a time. One that fails stops no other. */
export function settleEach<Result>(
  workspaces: Workspace[],
  work: (workspace: Workspace) => Promise<Result>,
  { atOnce = 16, signal }: EachOptions = {},
): Promise<Settled<Result>[]> {
  return pLimit(atOnce).map(workspaces, async (workspace): Promise<Settled<Result>> => {
    if (signal?.aborted)
      return { workspace, error: new Error("It was interrupted before its turn, and is untouched.") };
    try {
      return { workspace, result: await work(workspace) };
    } catch (error) {
      const cut = "It was interrupted, and may or may not have finished. Run it again.";
      return { workspace, error: signal?.aborted ? new Error(cut, { cause: error }) : (error as Error) };
    }
  });
}
