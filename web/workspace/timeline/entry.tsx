import { Camera, Dot, GitFork, History, type LucideIcon, SquareTerminal } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { textStart } from "../../../src/contract/cut.js";
import { duration } from "../../../src/contract/wording.js";
import type { Snapshot, WorkspaceEvent } from "../../../src/sdk/index.js";
import { Badge, JobBadge } from "../../ui/badges.js";
import { Button } from "../../ui/button.js";
import { commandText } from "../../ui/commands.js";
import { Time } from "../../ui/time.js";
import type { TabProps } from "../tab.js";
import { Command } from "../text/command.js";
import type { Choice } from "./dialogs.js";
import type { HistoryPage } from "./history.js";
import { describeEvent, snapshotName } from "./wording.js";

interface Props extends Pick<TabProps, "workspace" | "lineage" | "base"> {
  event: WorkspaceEvent;
  page: HistoryPage;
  verbs: Choice["verb"][];
  onChoose(choice: Choice): void;
}

interface Look {
  icon: LucideIcon;
  kind: "command" | "snapshot" | "note";
  content: ReactNode;
  /** What a rewind or a fork would go back to, and the words for that. */
  from?: Choice["from"] | undefined;
  name?: string;
}

function lookOf({ event, page: { outcomes, snapshots }, workspace, lineage, base }: Props): Look {
  const { kind, data, seq } = event;
  const snapshot = snapshots.get(data.snapshot_id);
  if (kind === "job.started") {
    const [argv, outcome = null] = [data.argv as string[], outcomes.get(data.exec_id)];
    const content = (
      <>
        <Link className="clip" href={`${base}/jobs/${data.exec_id}`}>
          <Command argv={argv} />
        </Link>
        <JobBadge job={{ queued: false, outcome }} />
        {outcome && <span className="muted took not-on-phone">{duration(outcome.duration_ms)}</span>}
      </>
    );
    const hasEarlier = [...snapshots.values()].some((one) => one.workspace_id !== workspace.id || one.log_seq < seq);
    const name = `before ${textStart(commandText(argv), 80)}`;
    return { icon: SquareTerminal, kind: "command", content, from: hasEarlier ? seq : undefined, name };
  }
  if (kind === "snapshot" || (kind === "created" && data.snapshot_id)) {
    const name =
      kind === "created"
        ? `Forked from ${lineage.ancestors.find(({ id }) => id === data.parent_id)?.name ?? "a deleted workspace"}`
        : snapshotName(data as Snapshot);
    const content = (
      <>
        <span className="clip" title={String(data.snapshot_id)}>
          {name}
        </span>
        {!snapshot && <Badge>pruned</Badge>}
        {snapshot?.head && (
          <span className="row not-on-phone" title="The present files are these, with what has been written since.">
            <Badge>head</Badge>
          </span>
        )}
      </>
    );
    return { icon: kind === "created" ? GitFork : Camera, kind: "snapshot", content, from: snapshot, name };
  }
  const text =
    kind === "rewound" ? `Rewound to ${snapshot ? snapshotName(snapshot) : "a snapshot"}` : describeEvent(event);
  const content = (
    <span className="clip" title={text}>
      {kind === "salvaged" ? <Link href={`/workspaces/${data.fork_id}`}>{text}</Link> : text}
    </span>
  );
  return { icon: kind === "rewound" || kind === "recovered" ? History : Dot, kind: "note", content };
}

export function Entry(props: Props) {
  const { icon: Icon, kind, content, from, name } = lookOf(props);
  return (
    <li className={`timeline-${kind}`}>
      <span className="timeline-mark">
        <Icon />
      </span>
      <span className="row">{content}</span>
      <span className="row timeline-actions">
        {from !== undefined &&
          props.verbs.map((verb) => (
            <Button
              key={verb}
              look="quiet"
              icon={verb === "Fork" ? GitFork : History}
              label={`${verb} ${verb === "Fork" ? "from" : "to"} ${name}`}
              onClick={() => props.onChoose({ verb, from })}
            />
          ))}
      </span>
      <Time at={props.event.at_ms} />
    </li>
  );
}
