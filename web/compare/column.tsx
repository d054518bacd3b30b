import { useQuery } from "@tanstack/react-query";
import { Maximize2, Trophy } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import { Preview } from "../preview/preview.js";
import { client } from "../server/client.js";
import { StateMark } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { Empty, Loaded } from "../ui/states.js";
import { Changes, Patches, Refresh, Totals } from "../workspace/diff/changes.js";
import { useDiff } from "../workspace/diff/comparison.js";
import type { Attempt } from "./attempts.js";
import { Result } from "./result.js";

export function Column({ attempt, onChoose }: { attempt: Attempt; onChoose(): void }) {
  const { id, name, state } = attempt;
  const [element, seen] = useSeen();
  return (
    <article ref={element} className="card attempt" aria-label={name}>
      <header>
        <StateMark state={state} bare />
        <h2 className="clip grow">
          <Link href={`/workspaces/${id}`}>{name}</Link>
        </h2>
        <Button icon={Trophy} label={`Choose ${name}`} onClick={onChoose}>
          Choose
        </Button>
      </header>
      {seen && <Contents attempt={attempt} />}
    </article>
  );
}

function Contents({ attempt }: { attempt: Attempt }) {
  const { id, last_command: job } = attempt;
  // A command may change the app, which is therefore loaded again when one ends.
  const [ended, setEnded] = useState<string>();
  if (job?.outcome && job.exec_id !== ended) setEnded(job.exec_id);
  const status = useQuery({ queryKey: ["status", id], queryFn: () => client.workspace(id).status(), gcTime: 0 });
  return (
    <>
      <div className="attempt-app">
        <Preview workspace={attempt} version={ended} />
      </div>
      <div className="attempt-result">
        {job ? <Result key={job.exec_id} {...{ id, job }} /> : <Empty title="No command yet" />}
      </div>
      <Loaded query={status}>{({ log_seq }) => <Changed id={id} version={log_seq} />}</Loaded>
    </>
  );
}

function Changed({ id, version }: { id: string; version: number }) {
  const comparison = { id, base: {}, version };
  const query = useDiff(comparison);
  return (
    <>
      <div className="row attempt-bar">
        <span className="row grow">
          {query.data?.files ? <Totals diff={query.data} /> : <span className="muted">Diff</span>}
        </span>
        <span className="row tools">
          <Refresh id={id} busy={query.isFetching} />
          <Link href={`/workspaces/${id}/diff`} className="button quiet icon" title="Open the diff">
            <Maximize2 />
          </Link>
        </span>
      </div>
      <div className="attempt-diff">
        <Changes query={query}>
          {({ changes, files }) => <Patches comparison={comparison} files={changes} total={files} view="unified" />}
        </Changes>
      </div>
    </>
  );
}

/** Whether the element has come into view. Twenty columns must not mean twenty apps and diffs at once. */
function useSeen() {
  const element = useRef<HTMLElement>(null);
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => entries.some((one) => one.isIntersecting) && setSeen(true));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return [element, seen] as const;
}
