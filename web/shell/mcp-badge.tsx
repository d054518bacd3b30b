import { useQuery } from "@tanstack/react-query";
import { duration } from "../../src/contract/wording.js";
import { gateway } from "../server/client.js";
import { Snippet } from "../ui/copy.js";
import { Prose } from "../ui/states.js";

type Discovery =
  { available: true; url: string; health: { uptime_seconds?: number } } | { available: false; reason: string };

const remedies: Record<string, string> = {
  "discovery file missing":
    "The listener did not bind, or its file was removed. The server's log has the cause: check `COPPICE_MCP_LISTEN` and `COPPICE_DISCOVERY_FILE`, and restart the server.",
  "health check failed":
    "The discovery file names a listener that does not answer. If another program shares the file, start that; or else restart the server.",
};

export function McpBadge() {
  const { data, error } = useQuery({
    queryKey: ["discovery"],
    queryFn: () => gateway<Discovery>("/api/mcp/discovery"),
    refetchInterval: 3000,
  });
  const reason = error ? "server unreachable" : data?.available === false ? data.reason : undefined;
  const tone = reason ? "bad" : data ? "good" : "plain";
  return (
    <>
      <button type="button" className={`badge mcp-badge ${tone}`} popoverTarget="mcp-status">
        <span className={`dot ${tone}`} />
        MCP
        <span className={reason ? undefined : "unseen"}>{reason ? "down" : data ? "up" : "checking"}</span>
        {reason && <span className="not-on-phone">· {reason}</span>}
      </button>
      <div id="mcp-status" popover="auto" className="card menu">
        <div className="stack">
          <h2>{reason ? `MCP is down: ${reason}` : data ? "MCP is up" : "Checking MCP"}</h2>
          {reason && (
            <p>
              <Prose text={remedies[reason] ?? "The dashboard keeps trying."} />
            </p>
          )}
          {!reason && data?.available && (
            <>
              <p className="muted">
                Tools on the server's machine find this listener in the discovery file. It has been up for{" "}
                {duration(Math.max(1, data.health.uptime_seconds ?? 0) * 1000)}.
              </p>
              <Snippet text={data.url} what="the listener's URL" />
            </>
          )}
        </div>
      </div>
    </>
  );
}
