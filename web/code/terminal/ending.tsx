import { useQuery } from "@tanstack/react-query";
import { describeOutcome } from "../../../src/contract/wording.js";
import type { Workspace } from "../../../src/sdk/index.js";
import { gateway } from "../../server/client.js";

/** Why a terminal is not among this browser's any more. */
export function Ending({ workspace, id }: { workspace: Workspace; id: string }) {
  const { data, error } = useQuery({
    queryKey: ["terminal-end", id],
    async queryFn() {
      const [{ outcome, started_at_ms }, health] = await Promise.all([
        workspace.job(id).status(),
        gateway<{ started_at: string }>("/api/mcp/health").catch(() => undefined),
      ]);
      const sinceRestart = !health || Date.parse(health.started_at) < started_at_ms;
      if (outcome?.ended_by === "pause") return "The workspace was paused, which ended the terminal.";
      if (!sinceRestart && (outcome?.exit_code ?? 129) === 129)
        return "The server restarted, which ended the terminal.";
      if (!outcome) return "The terminal is ending, or another sign-in opened it.";
      if (outcome.signal === "SIGHUP") return "The terminal was closed, or left unattended for too long.";
      return `The terminal has ended: ${describeOutcome(outcome)}.`;
    },
  });
  return data ? `${data} Files are kept.` : error ? "There is no such terminal." : "The terminal has ended.";
}
