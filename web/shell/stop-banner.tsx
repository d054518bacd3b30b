import { OctagonX } from "lucide-react";
import { Link } from "wouter";
import { useEstop, useMay } from "../server/queries.js";

export function StopBanner() {
  const stop = useEstop().data;
  const mayLift = useMay("server.stop");
  return (
    <div role="status">
      {stop?.engaged && (
        <p className="row banner bad">
          <OctagonX />
          <span>
            Emergency stop
            {stop.reason && (
              <>
                {" "}
                (<bdi>{stop.reason}</bdi>)
              </>
            )}
            : every workspace is paused, and none can start.{" "}
            {mayLift ? <Link href="/settings/stop">Review it</Link> : "An administrator can lift it."}
          </span>
        </p>
      )}
    </div>
  );
}
