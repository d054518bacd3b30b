import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { CircleStop, Play } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { limits } from "../../../src/contract/limits.js";
import { duration } from "../../../src/contract/wording.js";
import type { JobSummary } from "../../../src/sdk/index.js";
import { JobBadge } from "../../ui/badges.js";
import { Button } from "../../ui/button.js";
import { commandText } from "../../ui/commands.js";
import { Card } from "../../ui/page.js";
import { Empty, Loaded } from "../../ui/states.js";
import { type Column, Table } from "../../ui/table.js";
import { Time } from "../../ui/time.js";
import { useMayChange } from "../may.js";
import type { TabProps } from "../tab.js";
import { Command } from "../text/command.js";
import { KillDialog, RunDialog } from "./dialogs.js";
import { JobPage } from "./job-page.js";

const atFirst = 100;

export function JobsTab(props: TabProps) {
  return props.rest ? <JobPage key={props.rest} {...props} /> : <JobList {...props} />;
}

function JobList(props: TabProps) {
  const { workspace, status, base } = props;
  const [limit, setLimit] = useState(atFirst);
  const query = useQuery({
    queryKey: ["jobs", workspace.id, limit],
    queryFn: () => workspace.jobs(limit),
    placeholderData: keepPreviousData,
  });
  const mayRun = useMayChange("workspace.exec", status);
  const [asked, ask] = useState<"run" | JobSummary>();
  const onClose = () => ask(undefined);

  const columns: Column<JobSummary>[] = [
    {
      title: "Command",
      cell: ({ exec_id, argv }) => (
        <Link href={`${base}/jobs/${exec_id}`}>
          <Command argv={argv} />
        </Link>
      ),
    },
    { title: "Outcome", cell: (job) => <JobBadge job={job} /> },
    {
      title: "Took",
      className: "end not-on-phone",
      cell: ({ outcome }) => <span className="muted">{outcome && duration(outcome.duration_ms)}</span>,
    },
    {
      title: "Started",
      className: "end not-on-phone",
      cell: ({ started_at_ms }) => (
        <span className="muted">
          <Time at={started_at_ms} />
        </span>
      ),
    },
    {
      title: "Actions",
      untitled: true,
      className: "end",
      cell: (job) =>
        mayRun &&
        !job.outcome && (
          <Button look="quiet" icon={CircleStop} label={`Kill ${commandText(job.argv)}`} onClick={() => ask(job)} />
        ),
    },
  ];
  const run = mayRun && (
    <Button icon={Play} onClick={() => ask("run")}>
      Run a command
    </Button>
  );
  return (
    <Card title="Jobs" actions={run}>
      <Loaded query={query}>
        {(jobs) =>
          jobs.length === 0 ? (
            <Empty title="No jobs yet">Each command that runs here is listed, with its log.</Empty>
          ) : (
            <>
              <Table label="Jobs" rows={jobs} keyOf={({ exec_id }) => exec_id} columns={columns} />
              {jobs.length === limit && (
                <p className="padded muted">
                  {limit < limits.page ? (
                    <Button onClick={() => setLimit(limits.page)}>Show older jobs</Button>
                  ) : (
                    <Link href={base}>Older jobs are on the timeline</Link>
                  )}
                </p>
              )}
            </>
          )
        }
      </Loaded>
      {asked === "run" && <RunDialog {...props} onClose={onClose} />}
      {typeof asked === "object" && <KillDialog workspace={workspace} job={asked} onClose={onClose} />}
    </Card>
  );
}
