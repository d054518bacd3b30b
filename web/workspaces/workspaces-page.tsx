import "./workspaces.css";
import { List, Network, Plus } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { Link, useSearch } from "wouter";
import type { State, WorkspaceOverview } from "../../src/sdk/index.js";
import { GettingStarted } from "../connect/connect-page.js";
import { useMay, useOverview } from "../server/queries.js";
import { Button } from "../ui/button.js";
import { Segments } from "../ui/field.js";
import { Page } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { useUrlState } from "../ui/url-state.js";
import { CreateDialog } from "./create-dialog.js";
import { ForkTree } from "./fork-tree.js";
import { SelectableList } from "./selectable-list.js";

type View = { view: "list" | "tree" };

const filters = {
  live: { title: "Live", has: (state: State) => state !== "archived" },
  running: { title: "Running", has: (state: State) => state === "running" || state === "sealing" },
  archived: { title: "Archived", has: (state: State) => state === "archived" },
};
type Filter = keyof typeof filters;

export function WorkspacesPage({ view }: View) {
  const [creating, setCreating] = useState(false);
  const create = useMay("workspace.create") && (
    <Button look="primary" icon={Plus} onClick={() => setCreating(true)}>
      New workspace
    </Button>
  );
  return (
    <Page title={view === "tree" ? "Fork tree" : "Workspaces"} actions={create}>
      <Loaded query={useOverview()}>
        {(all) =>
          all.length > 0 ? (
            <Filtered all={all} view={view} />
          ) : (
            <>
              <p className="muted">No workspaces yet. Those that an agent creates show up here as it works.</p>
              <GettingStarted />
            </>
          )
        }
      </Loaded>
      {creating && <CreateDialog onClose={() => setCreating(false)} />}
    </Page>
  );
}

function Filtered({ all, view }: View & { all: WorkspaceOverview[] }) {
  const [text, setText] = useUrlState("q");
  const [named, setFilter] = useUrlState("state", "live");
  const filter = (Object.hasOwn(filters, named) ? named : "live") as Filter;
  const query = useSearch();
  const search = useSlashKey();

  const found = useMemo(() => {
    const words = text.toLowerCase().split(/\s+/);
    const textOf = ({ name, last_command }: WorkspaceOverview) => `${name} ${last_command?.argv.join(" ") ?? ""}`;
    return all.filter((one) => one.id === text || words.every((word) => textOf(one).toLowerCase().includes(word)));
  }, [all, text]);
  const shown = useMemo(() => found.filter(({ state }) => filters[filter].has(state)).reverse(), [found, filter]);
  const options = Object.fromEntries(
    Object.entries(filters).map(([name, { title, has }]) => [
      name,
      `${title} ${found.filter(({ state }) => has(state)).length}`,
    ]),
  );
  const to = (path: string) => (query ? `${path}?${query}` : path);
  return (
    <>
      <div className="row wrap">
        <input
          ref={search}
          type="search"
          className="search"
          aria-label="Search workspaces"
          aria-keyshortcuts="/"
          placeholder="Search names and commands"
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <Segments label="State" options={options} value={filter} onChange={setFilter} />
        <span className="grow" />
        <nav className="segments views" aria-label="View">
          <Link href={to("/")} aria-current={view === "list" ? "page" : undefined}>
            <List />
            List
          </Link>
          <Link href={to("/tree")} aria-current={view === "tree" ? "page" : undefined}>
            <Network />
            Tree
          </Link>
        </nav>
      </div>
      {shown.length === 0 ? (
        <div className="card">
          <Empty title={`No ${filters[filter].title.toLowerCase()} workspace${text ? " matches" : "s"}`}>
            {text ? "Try fewer words, or another state." : "Look under another state."}
          </Empty>
        </div>
      ) : view === "tree" ? (
        <ForkTree all={all} wanted={shown} />
      ) : (
        <SelectableList workspaces={shown} />
      )}
    </>
  );
}

/** A ref for the field that the slash key goes to. */
function useSlashKey() {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      if (event.key !== "/" || (event.target as Element).closest("dialog, input:not([type=checkbox])")) return;
      event.preventDefault();
      field.current?.focus();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return field;
}
