import "./timeline.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Camera } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { untilAnswered } from "../../server/refusal.js";
import { Button } from "../../ui/button.js";
import { Card } from "../../ui/page.js";
import { Empty, Loaded } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import { useMayChange } from "../may.js";
import type { TabProps } from "../tab.js";
import { type Choice, PointDialog, SnapshotDialog } from "./dialogs.js";
import { Entry } from "./entry.js";
import { eventsInPage, readPage } from "./history.js";

export function TimelineTab({ workspace, status, lineage, base }: TabProps) {
  const newest = status.log_seq;
  const [until, setUntil] = useUrlState("until");
  const last = Math.min(Math.max(Number.parseInt(until, 10), 1) || newest, newest);
  const query = useQuery({
    queryKey: ["timeline", workspace.id, last, newest],
    queryFn: () => readPage(workspace, last, newest),
    placeholderData: keepPreviousData,
    // The workspace's status says when there is more.
    refetchInterval: untilAnswered,
    gcTime: 5000,
  });
  const mayWrite = useMayChange("workspace.write", status);
  const mayFork = useMayChange("workspace.fork", status);
  const verbs = (["Rewind", "Fork"] as const).filter((verb) => (verb === "Fork" ? mayFork : mayWrite));
  const [asked, ask] = useState<"snapshot" | Choice>();
  const onClose = () => ask(undefined);

  const turnTo = (end: number) => setUntil(end < newest ? String(end) : "");
  const actions = (
    <div className="row">
      {(last < newest || last > eventsInPage) && (
        <>
          <Button disabled={last === newest} onClick={() => turnTo(last + eventsInPage)}>
            Newer
          </Button>
          <Button disabled={last <= eventsInPage} onClick={() => turnTo(last - eventsInPage)}>
            Older
          </Button>
        </>
      )}
      {mayWrite && (
        <Button icon={Camera} onClick={() => ask("snapshot")}>
          Take a snapshot
        </Button>
      )}
    </div>
  );
  return (
    <Card title="Timeline" about="Only snapshots hold files." actions={actions}>
      <Loaded query={query}>
        {(page) => (
          <>
            <ol className="timeline" aria-label="Events">
              {page.events.map((event) => (
                <Entry key={event.seq} {...{ event, page, verbs, workspace, lineage, base }} onChoose={ask} />
              ))}
            </ol>
            {newest === 1 && (
              <Empty title="Nothing has run here yet">
                Commands and snapshots show up as they happen. <Link href={`${base}/jobs`}>Go to jobs</Link>
              </Empty>
            )}
          </>
        )}
      </Loaded>
      {asked === "snapshot" && <SnapshotDialog workspace={workspace} onClose={onClose} />}
      {typeof asked === "object" && (
        <PointDialog {...asked} workspace={workspace} target={status.workspace} onClose={onClose} />
      )}
    </Card>
  );
}
