import { Ban, Check, CircleHelp, LoaderCircle, X } from "lucide-react";
import { memo, useEffect, useState } from "react";
import { duration } from "../../../src/contract/wording.js";
import { Badge } from "../../ui/badges.js";
import { Card } from "../../ui/page.js";
import { Empty } from "../../ui/states.js";
import { Time } from "../../ui/time.js";
import { visibleLines } from "../../ui/visible.js";
import { lastingSocket } from "../lasting-socket.js";
import { afterBreak, type Call, withEvent } from "./calls.js";

const links = {
  connecting: <Badge>Connecting</Badge>,
  live: <Badge tone="good">Live</Badge>,
  lost: <Badge tone="warn">Reconnecting</Badge>,
};

/** The tool calls on a workspace, as they happen. */
export function Feed({ id }: { id: string }) {
  const [calls, setCalls] = useState<Call[]>([]);
  const [link, setLink] = useState<keyof typeof links>("connecting");
  useEffect(
    () =>
      lastingSocket("/ws/mcp/events", {
        query: () => ({ workspace: id }),
        onOpen: () => setLink("live"),
        onFrame: (frame) => setCalls((calls) => withEvent(calls, JSON.parse(String(frame)))),
        onClose() {
          setLink("lost");
          setCalls(afterBreak);
          return true;
        },
      }),
    [id],
  );
  return (
    <Card title="Tool calls" actions={<span role="status">{links[link]}</span>}>
      {calls.length === 0 ? (
        <Empty title="No calls yet">An agent's calls on this workspace appear here while this tab is open.</Empty>
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        <ol className="code-scroll" aria-label="Calls, newest first" tabIndex={0}>
          {calls.map((call) => (
            <Row key={call.call_id} call={call} />
          ))}
        </ol>
      )}
    </Card>
  );
}

const marks = {
  running: [LoaderCircle, "info spin"],
  finished: [Check, "good"],
  failed: [X, "bad"],
  cancelled: [Ban, "warn"],
  unknown: [CircleHelp, "warn"],
} as const;

const Row = memo(function Row({ call: { tool, subject, by, state, step, atMs, tookMs } }: { call: Call }) {
  const [Mark, look] = marks[state];
  return (
    <li className="call">
      <Mark className={look} />
      <div className="row">
        <strong className="mono clip">{tool}</strong>
        <span className="mono muted clip grow" title={subject}>
          {subject && visibleLines(subject)}
        </span>
        <span className="muted">
          <Time at={atMs} />
        </span>
      </div>
      <div className="row muted">
        <span className="clip">
          {[by, state, tookMs !== undefined && duration(tookMs)].filter(Boolean).join(" · ")}
        </span>
        <span className="mono clip grow" title={step?.message}>
          {step?.message}
        </span>
        {state === "running" && !!step?.total && <progress aria-label={tool} value={step.progress} max={step.total} />}
      </div>
    </li>
  );
});
