import { Columns2 } from "lucide-react";
import { type ChangeEvent, useRef, useState } from "react";
import { Link } from "wouter";
import type { WorkspaceOverview } from "../../src/sdk/index.js";
import { useWorkspaceActions } from "./actions.js";
import { WorkspaceList } from "./workspace-list.js";

/** The list, with what acts on several of its rows. Only rows that the filters show count as selected. */
export function SelectableList({ workspaces }: { workspaces: WorkspaceOverview[] }) {
  const [ticked, setTicked] = useState(new Set<string>());
  const lastTicked = useRef<string>(undefined);
  const { buttons, dialog } = useWorkspaceActions();
  const selected = workspaces.filter(({ id }) => ticked.has(id));

  function onTick(index: number, { target, nativeEvent }: ChangeEvent<HTMLInputElement>) {
    const last = (nativeEvent as MouseEvent).shiftKey
      ? workspaces.findIndex(({ id }) => id === lastTicked.current)
      : -1;
    const from = last < 0 ? index : last;
    const next = new Set(ticked);
    for (const { id } of workspaces.slice(Math.min(from, index), Math.max(from, index) + 1)) {
      if (target.checked) next.add(id);
      else next.delete(id);
    }
    lastTicked.current = workspaces[index]?.id;
    setTicked(next);
  }

  const parents = new Set(selected.map(({ parent_id }) => parent_id));
  const [parent] = selected.length > 1 && parents.size === 1 ? parents : [];
  return (
    <div className="card fill">
      <div className={selected.length > 0 ? "row selection" : "workspace-row titles"}>
        <input
          type="checkbox"
          aria-label="Select all"
          checked={selected.length === workspaces.length}
          ref={(box) => {
            if (box) box.indeterminate = selected.length > 0 && selected.length < workspaces.length;
          }}
          onChange={() => setTicked(new Set(selected.length > 0 ? [] : workspaces.map(({ id }) => id)))}
        />
        {selected.length > 0 ? (
          <>
            <span>{selected.length} selected</span>
            <span className="grow" />
            {parent && (
              <Link className="button" href={`/workspaces/${parent}/compare?forks=${selected.map(({ name }) => name)}`}>
                <Columns2 />
                Compare
              </Link>
            )}
            {buttons(selected)}
          </>
        ) : (
          <>
            <span>Name</span>
            <span className="state-mark">State</span>
            <span>Command</span>
            <span
              className="code-cell"
              title="Lines changed since the push. A ~ marks what may have changed since it was read."
            >
              Code
            </span>
            <span className="links">Links</span>
            <span className="figure">Disk</span>
            <span className="figure" title="Used in the last 30 days">
              Credits
            </span>
            <span className="figure">Last used</span>
          </>
        )}
      </div>
      <WorkspaceList
        workspaces={workspaces}
        buttons={(workspace) => buttons([workspace], true)}
        tick={(index) => {
          const { id, name } = workspaces[index] as WorkspaceOverview;
          return (
            <input
              type="checkbox"
              aria-label={`Select ${name}`}
              checked={ticked.has(id)}
              onChange={(event) => onTick(index, event)}
            />
          );
        }}
      />
      {dialog}
    </div>
  );
}
