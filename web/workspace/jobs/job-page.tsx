import { useQuery } from "@tanstack/react-query";
import { ArrowLeft, CircleStop } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { duration } from "../../../src/contract/wording.js";
import { useMay } from "../../server/queries.js";
import { JobBadge } from "../../ui/badges.js";
import { Button } from "../../ui/button.js";
import { commandText } from "../../ui/commands.js";
import { Loaded, Notice } from "../../ui/states.js";
import { Time } from "../../ui/time.js";
import type { TabProps } from "../tab.js";
import { KillDialog } from "./dialogs.js";
import { LogView } from "./log-view.js";

export function JobPage({ workspace, base, rest: id }: TabProps) {
  const query = useQuery({ queryKey: ["job", workspace.id, id], queryFn: () => workspace.job(id).status() });
  const mayKill = useMay("workspace.exec");
  const [killing, setKilling] = useState(false);
  return (
    <Loaded query={query}>
      {(job) => (
        <>
          <div className="row wrap">
            <Link className="button quiet icon" href={`${base}/jobs`} aria-label="All jobs" title="All jobs">
              <ArrowLeft />
            </Link>
            {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
            <code className="job-command" tabIndex={0}>
              {commandText(job.argv)}
            </code>
            <JobBadge job={job} />
            <span className="muted">
              <Time at={job.started_at_ms} />
              {job.outcome && ` · took ${duration(job.outcome.duration_ms)}`}
            </span>
            {mayKill && !job.outcome && (
              <Button look="danger" icon={CircleStop} onClick={() => setKilling(true)}>
                Kill
              </Button>
            )}
          </div>
          {job.outcome?.denied && (
            <Notice tone="warn">
              <p>
                While it ran, the workspace was refused {job.outcome.denied.map(({ host }) => host).join(", ")}.{" "}
                <Link href={`${base}/network?show=denied`}>See the network log</Link>
              </p>
            </Notice>
          )}
          <LogView workspace={workspace} id={id} />
          {killing && <KillDialog workspace={workspace} job={job} onClose={() => setKilling(false)} />}
        </>
      )}
    </Loaded>
  );
}
