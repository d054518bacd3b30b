import { textEnd } from "../../src/contract/cut.js";
import "../workspace/jobs/log.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { duration } from "../../src/contract/wording.js";
import type { JobSummary, LogPage } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { untilAnswered } from "../server/refusal.js";
import { JobBadge } from "../ui/badges.js";
import { commandText } from "../ui/commands.js";
import { Loaded, Prose } from "../ui/states.js";
import { LogLine } from "../workspace/jobs/log-line.js";
import { LogText } from "../workspace/jobs/log-text.js";

const lastLines = 40;
const longestLine = 2000;

function linesOf({ lines }: LogPage) {
  const log = new LogText();
  for (const { fd, text } of lines) log.write(fd, new TextEncoder().encode(`${textEnd(text, longestLine)}\n`));
  return log.lines();
}

/** How a command went, and the end of its output. */
export function Result({ id, job }: { id: string; job: JobSummary }) {
  const { exec_id, outcome, queued } = job;
  const log = useQuery({
    queryKey: ["log-end", id, exec_id, outcome !== null],
    queryFn: () => client.workspace(id).job(exec_id).log({ from_line: -lastLines }),
    select: linesOf,
    refetchInterval: outcome ? untilAnswered : 1000,
    placeholderData: keepPreviousData,
  });
  const refusal = outcome?.refusal ?? outcome?.pause_reason;
  const command = commandText(job.argv);
  return (
    <>
      <div className="row attempt-bar">
        <JobBadge job={job} />
        <Link href={`/workspaces/${id}/jobs/${exec_id}`} className="mono clip grow" title={command}>
          {command}
        </Link>
        {outcome && !outcome.refusal && <span className="muted took">{duration(outcome.duration_ms)}</span>}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div className="output-end" role="log" aria-live="off" aria-label="The end of the output" tabIndex={0}>
        <div>
          <Loaded query={log}>
            {(lines) =>
              lines.length === 0 && !refusal ? (
                <p className="muted">{queued ? "Waiting for its turn." : outcome ? "No output." : "No output yet."}</p>
              ) : (
                lines.map((line, index) => (
                  // biome-ignore lint/suspicious/noArrayIndexKey: a line holds no state
                  <pre key={index}>
                    <LogLine line={line} sought={undefined} />
                  </pre>
                ))
              )
            }
          </Loaded>
          {refusal && (
            <p>
              <Prose text={refusal.remedy} />
            </p>
          )}
        </div>
      </div>
    </>
  );
}
