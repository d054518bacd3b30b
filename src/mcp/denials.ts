import type { Denial } from "../contract/jobs.js";
import type { Job } from "../sdk/job.js";
import type { Workspace } from "../sdk/workspace.js";
import { clip } from "./text.js";

/** A program often reports a refused connection as any other failure of the network, which a model would retry. */
export function describeDenials(denials: Denial[] = [], inFull = 3): string[] {
  const denied = [...new Map(denials.map((denial) => [denial.host, denial])).values()];
  if (!denied.length) return [];
  const more = denied.slice(inFull).map(({ host }) => host);
  return [
    "While it ran, the environment was refused network access. Retrying will not help, and you cannot allow it yourself: tell the user.",
    ...denied.slice(0, inFull).map(({ reason }) => clip(reason, 350)),
    ...(more.length ? [clip(`Also refused: ${more.join(", ")}`, 200)] : []),
  ];
}

/** The same for what has no outcome yet, and so no list of its own. */
export async function denialsSince(workspace: Workspace, timeMs: number, inFull?: number): Promise<string[]> {
  const denied = (await workspace.network.log()).filter(
    ({ verdict, last_at_ms }) => verdict === "denied" && last_at_ms >= timeMs,
  );
  return describeDenials(
    denied.map(({ host, reason }) => ({ host, reason: reason ?? host })),
    inFull,
  );
}

/** For a job that still runs. Should the server be away just now, the model must hear of the job all the same. */
export function denialsSoFar(workspace: Workspace, job: Job): Promise<string[]> {
  return job
    .status()
    .then(({ started_at_ms }) => denialsSince(workspace, started_at_ms))
    .catch(() => []);
}
