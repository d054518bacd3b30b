import { LoaderCircle } from "lucide-react";
import { useEffect, useRef } from "react";
import { cache } from "../server/cache.js";
import { useServerInfo } from "../server/queries.js";
import { isRefused } from "../server/refusal.js";
import { MissingScript } from "../ui/on-demand.js";

/** Says when the server is away, and brings every view up to date once it is back. */
export function Connection() {
  const { error, dataUpdatedAt } = useServerInfo();
  const away = error !== null && !isRefused(error);
  const wasAway = useRef(false);
  useEffect(() => {
    if (wasAway.current && !away) void cache.invalidateQueries();
    wasAway.current = away;
    const failed = cache.getQueryCache().findAll({ queryKey: ["script"], type: "active" });
    if (failed.some(({ state }) => state.error instanceof MissingScript && state.errorUpdatedAt < dataUpdatedAt)) {
      location.reload();
    }
  }, [away, dataUpdatedAt]);
  return (
    <div role="status">
      {away && (
        <p className="row banner warn">
          <LoaderCircle className="spin" />
          The server is not answering. What you see may be out of date; trying again.
        </p>
      )}
    </div>
  );
}
