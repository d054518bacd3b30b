import type { LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.js";
import { Card } from "../ui/page.js";
import { type Answer, Empty, Loaded } from "../ui/states.js";
import { type Column, Table } from "../ui/table.js";
import { Time } from "../ui/time.js";

const searchedAbove = 10;
const mostShown = 100;

interface Props<Row> {
  title: string;
  about: string;
  action?: ReactNode;
  query: Answer<Row[]>;
  empty: ReactNode;
  keyOf(row: Row): string;
  /** What a search looks in, beside the key. */
  textOf(row: Row): string;
  columns: Column<Row>[];
  buttons?(row: Row): ReactNode;
}

/** A card that lists things of one kind. A long list gets a search. */
export function Roster<Row>({ title, about, action, query, empty, keyOf, textOf, columns, buttons }: Props<Row>) {
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const actions = (
    <div className="row">
      {(search || (query.data?.length ?? 0) > searchedAbove) && (
        <input
          type="search"
          aria-label={`Search ${title}`}
          placeholder="Search"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      )}
      {action}
    </div>
  );
  const last: Column<Row>[] = buttons ? [{ title: "Actions", untitled: true, className: "end", cell: buttons }] : [];
  return (
    <Card title={title} about={about} actions={actions}>
      <Loaded query={query}>
        {(rows) => {
          const found = rows.filter((row) => `${keyOf(row)} ${textOf(row)}`.toLowerCase().includes(wanted));
          if (found.length === 0) return rows.length ? <Empty title="Nothing matches" /> : empty;
          return (
            <>
              <Table label={title} rows={found.slice(0, mostShown)} keyOf={keyOf} columns={[...columns, ...last]} />
              {found.length > mostShown && (
                <p className="muted settings-foot">
                  {mostShown} of {found.length}. Search to see the others.
                </p>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

/** On a phone, only its icon shows. */
export function RowButton(props: { verb: string; of: string; icon: LucideIcon; onClick(): void }) {
  return (
    <Button look="quiet" icon={props.icon} label={`${props.verb}: ${props.of}`} onClick={props.onClick}>
      <span className="not-on-phone">{props.verb}</span>
    </Button>
  );
}

/** A row's name, over a line of detail. */
export function Named({ name, children }: { name: ReactNode; children?: ReactNode }) {
  return (
    <div className="settings-named">
      <div className="row wrap">{name}</div>
      {children && <p className="muted">{children}</p>}
    </div>
  );
}

export const timeColumn = <Row,>(title: string, at: (row: Row) => number | null): Column<Row> => ({
  title,
  className: "not-on-phone",
  cell(row) {
    const ms = at(row);
    return <span className="muted">{ms === null ? "never" : <Time at={ms} />}</span>;
  },
});
