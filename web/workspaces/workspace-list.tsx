import { ArrowUpRight, GitFork } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { count, size } from "../../src/contract/wording.js";
import type { WorkspaceOverview } from "../../src/sdk/index.js";
import { useCosts } from "../server/queries.js";
import { StateMark } from "../ui/badges.js";
import { credits } from "../ui/credits.js";
import { Time } from "../ui/time.js";
import { VirtualList } from "../ui/virtual-list.js";
import { CodeCell } from "./code-cell.js";
import { Doing } from "./doing.js";

interface Props {
  workspaces: WorkspaceOverview[];
  /** The row's tick box, and its buttons. */
  tick(index: number): ReactNode;
  buttons(workspace: WorkspaceOverview): ReactNode;
}

export function WorkspaceList({ workspaces, tick, buttons }: Props) {
  const costs = useCosts().data;
  const at = (index: number) => workspaces[index] as WorkspaceOverview;
  return (
    <VirtualList
      label="Workspaces"
      count={workspaces.length}
      rowHeight={44}
      keyOf={(index) => at(index).id}
      className="workspace-list"
    >
      {(index) => {
        const workspace = at(index);
        const { id, name, state, forks, links, disk, used_at_ms } = workspace;
        const cost = costs?.get(id);
        return (
          <div className="workspace-row">
            {tick(index)}
            <span className="row">
              <Link href={`/workspaces/${id}`} className="clip name">
                {name}
              </Link>
              {forks.length > 0 && (
                <Link
                  href={`/workspaces/${id}/compare`}
                  className="badge plain"
                  aria-label={`Compare ${count(forks.length, "fork")} of ${name}`}
                >
                  <GitFork />
                  {forks.length}
                </Link>
              )}
            </span>
            <StateMark state={state} />
            <Doing workspace={workspace} />
            <CodeCell workspace={workspace} />
            <span className="row links">
              {links.slice(0, 2).map(({ port, url }) => (
                <a
                  key={port}
                  href={url}
                  target="_blank"
                  rel="noreferrer"
                  className="badge info"
                  aria-label={`Open port ${port} of ${name}`}
                >
                  {port}
                  <ArrowUpRight />
                </a>
              ))}
              {links.length > 2 && <Link href={`/workspaces/${id}/links`}>+{links.length - 2}</Link>}
            </span>
            <span className="muted figure">{disk ? size(disk.own_bytes) : "–"}</span>
            <span className="muted figure cost">{cost === undefined ? "–" : credits(cost)}</span>
            <span className="muted figure">{used_at_ms ? <Time at={used_at_ms} /> : "never"}</span>
            <span className="row buttons">{buttons(workspace)}</span>
          </div>
        );
      }}
    </VirtualList>
  );
}
