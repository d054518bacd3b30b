import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useSearchParams } from "wouter";
import type { AuditEntry } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { useUsers } from "../server/users.js";
import { Badge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { Choice } from "../ui/choice.js";
import { Field } from "../ui/field.js";
import { Card } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { type Column, Table } from "../ui/table.js";
import { Named } from "./roster.js";

const pageSize = 50;
const clock = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

const factsOf = ({ workspace, detail }: AuditEntry) =>
  Object.entries({ ...(workspace && { workspace: workspace.name }), ...detail })
    .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(" · ");

const columns: Column<AuditEntry>[] = [
  {
    title: "Who and when",
    cell: ({ user_name, at_ms }) => (
      <Named name={user_name ?? "Unknown"}>
        <time dateTime={new Date(at_ms).toISOString()}>{clock.format(at_ms)}</time>
      </Named>
    ),
  },
  {
    title: "Action",
    cell: (entry) => (
      <Named
        name={
          <>
            <code>{entry.action}</code>
            {entry.refused && <Badge tone="bad">{entry.refused}</Badge>}
          </>
        }
      >
        {factsOf(entry)}
      </Named>
    ),
  },
  {
    title: "Through",
    className: "not-on-phone",
    cell: ({ via, address, credential_id }) => (
      <div className="muted settings-through">
        <p>{[via, address].filter(Boolean).join(" from ")}</p>
        <code>{credential_id}</code>
      </div>
    ),
  },
];

export function AuditLog() {
  const [params, setParams] = useSearchParams();
  const [user, action, workspace, hours, before] = ["user", "action", "workspace", "hours", "before"].map(
    (name) => params.get(name)?.trim() || undefined,
  );
  const query = useQuery({
    queryKey: ["audit", user, action, workspace, hours, before],
    queryFn() {
      const since_ms = hours ? Date.now() - Number(hours) * 3_600_000 : undefined;
      return client.audit({ user, action, workspace, since_ms, before, limit: pageSize });
    },
    placeholderData: keepPreviousData,
  });
  /** Any change of a filter goes to the newest page. Turning a page is a step that the browser can go back from. */
  function set(name: string, value: string) {
    const next = new URLSearchParams(location.search);
    next.delete("before");
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: name !== "before" });
    if (name === "before") document.querySelector("main")?.scrollTo(0, 0);
  }
  const filter = (name: string) => ({
    value: params.get(name) ?? "",
    onChange: (event: { target: { value: string } }) => set(name, event.target.value),
  });
  const accounts = useUsers().data?.map(({ name }) => [name, name] as const) ?? [];
  const next = query.data?.next;
  return (
    <Card title="Audit log" about="Each change, sign-in and refusal of authority, newest first.">
      <div className="settings-filters">
        <Choice label="Account" options={[["", "All"], ...accounts]} {...filter("user")} />
        <Field label="Action starts with" placeholder="secrets" {...filter("action")} />
        <Field label="Workspace" placeholder="Its name or id" {...filter("workspace")} />
        <Choice
          label="Period"
          options={[
            ["", "All that is kept"],
            [1, "The last hour"],
            [24, "The last day"],
            [168, "The last 7 days"],
            [720, "The last 30 days"],
          ]}
          {...filter("hours")}
        />
      </div>
      <Loaded query={query}>
        {({ entries }) =>
          entries.length ? (
            <Table label="Entries" rows={entries} keyOf={({ id }) => id} columns={columns} />
          ) : (
            <Empty title="No entry matches" />
          )
        }
      </Loaded>
      {(before || next) && (
        <nav className="row settings-foot" aria-label="Pages">
          {before && <Button onClick={() => set("before", "")}>Newest</Button>}
          <span className="grow" />
          {next && (
            <Button busy={query.isPlaceholderData} onClick={() => set("before", next)}>
              Older
            </Button>
          )}
        </nav>
      )}
    </Card>
  );
}
