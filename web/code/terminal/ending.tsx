import { useQuery } from "@tanstack/react-query";
import { describeOutcome } from "../../../src/contract/wording.js";
import type { Outcome, Workspace } from "../../../src/sdk/index.js";
import { gateway } from "../../server/client.js";
import { isRefused } from "../../server/refusal.js";

/** Why a terminal is not among this browser's any more. */
export function Ending({ workspace, id }: { workspace: Workspace; id: string }) {
  const { data, error } = useQuery({
    queryKey: ["terminal-end", id],
    async queryFn() {
      const [{ outcome, started_at_ms }, health] = await Promise.all([
        workspace.job(id).status(),
        gateway<{ started_at: string }>("/api/mcp/health").catch(() => undefined),
      ]);
      return { outcome, restarted: health !== undefined && Date.parse(health.started_at) > started_at_ms };
    },
    // A later restart is not what ended it.
    enabled: ({ state }) => !state.data?.outcome,
  });
  if (data) return `${causeOf(data.outcome, data.restarted)} Files are kept.`;
  return isRefused(error) ? "There is no such terminal." : "The terminal has ended.";
}

function causeOf(outcome: Outcome | null, restarted: boolean): string {
  if (outcome?.ended_by === "pause") return "The workspace was paused, which ended the terminal.";
  const hungUp = outcome?.signal === "SIGHUP" || outcome?.exit_code === 129;
  if (restarted && (hungUp || outcome?.exit_code == null)) return "The server restarted, which ended the terminal.";
  if (!outcome) return "The terminal is ending, or another sign-in opened it.";
  if (hungUp) return "The terminal was closed, or left unattended for too long.";
  return `The terminal has ended: ${describeOutcome(outcome)}.`;
}
