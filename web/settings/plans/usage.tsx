import { keepPreviousData, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Usage } from "../../../src/sdk/index.js";
import { client } from "../../server/client.js";
import { Badge } from "../../ui/badges.js";
import { credits } from "../../ui/credits.js";
import { Segments } from "../../ui/field.js";
import { Card } from "../../ui/page.js";
import { Empty, Loaded, Notice } from "../../ui/states.js";
import { Table } from "../../ui/table.js";
import { Time } from "../../ui/time.js";
import { useUrlState } from "../../ui/url-state.js";
import { Named } from "../roster.js";
import { Chart } from "./chart.js";
import { LimitsCard } from "./limits-card.js";

const periods = { 7: "7 days", 30: "30 days", 90: "90 days" };
const mostRows = 10;

export const usePlan = (user?: string) =>
  useQuery({ queryKey: ["plan", user], queryFn: () => client.plans.get(user), refetchInterval: 5000 });

export function OwnUsage() {
  return <AccountUsage limits={<LimitsCard query={usePlan()} />} />;
}

/** The signed-in account's, unless `user` names another. */
export function AccountUsage({ user, limits }: { user?: string; limits: ReactNode }) {
  const [days, setDays] = useUrlState("days", "30");
  const query = useQuery({
    queryKey: ["usage", user, days],
    queryFn: () => client.plans.usage({ user, days: Number(days) }),
    placeholderData: keepPreviousData,
    refetchInterval: 5000,
  });
  return (
    <>
      <Card
        title="Credits"
        about="One is a workspace running for a minute. Days are in UTC."
        actions={<Segments<string> label="Period" options={periods} value={days} onChange={setDays} />}
      >
        <Loaded query={query}>{(usage) => <Credits {...usage} />}</Loaded>
      </Card>
      <div className="usage-columns">
        {limits}
        {query.data && (
          <div className="stack">
            <Costliest {...query.data} />
            <Grants {...query.data} />
          </div>
        )}
      </div>
    </>
  );
}

function Credits({ balance, days }: Usage) {
  const used = days.reduce((sum, day) => sum + day.used_millicredits, 0);
  const figures = {
    Left: balance.unlimited ? "No cap" : credits(balance.balance_millicredits),
    [`Used in ${days.length} days`]: credits(used),
    "Used in all": credits(balance.used_millicredits),
  };
  return (
    <div className="stack padded">
      {!balance.unlimited && balance.balance_millicredits <= 0 && (
        <Notice tone="bad">No workspace starts until an administrator grants credits. Files can still be read.</Notice>
      )}
      <dl className="usage-figures">
        {Object.entries(figures).map(([name, figure]) => (
          <div key={name}>
            <dt className="muted">{name}</dt>
            <dd>{figure}</dd>
          </div>
        ))}
      </dl>
      {used > 0 ? <Chart days={days} /> : <Empty title="No workspace ran in these days" />}
    </div>
  );
}

function Costliest({ workspaces }: Usage) {
  const rest = workspaces.slice(mostRows);
  return (
    <Card title="By workspace" about="In these days, the costliest first.">
      {workspaces.length === 0 ? (
        <Empty title="None ran" />
      ) : (
        <Table
          label="Credits by workspace"
          rows={workspaces.slice(0, mostRows)}
          keyOf={({ workspace }) => workspace.id}
          columns={[
            {
              title: "Workspace",
              cell: ({ workspace, deleted }) => (
                <div className="row wrap settings-named">
                  {workspace.name}
                  {deleted && <Badge>Deleted</Badge>}
                </div>
              ),
            },
            { title: "Credits", className: "end", cell: (row) => credits(row.used_millicredits) },
          ]}
        />
      )}
      {rest.length > 0 && (
        <p className="muted settings-foot">
          {rest.length} more used {credits(rest.reduce((sum, row) => sum + row.used_millicredits, 0))}.
        </p>
      )}
    </Card>
  );
}

function Grants({ grants }: Usage) {
  if (grants.length === 0) return null;
  return (
    <Card title="Grants">
      <Table
        label="Grants"
        rows={grants.map((grant, index) => ({ ...grant, index })).reverse()}
        keyOf={({ index }) => String(index)}
        columns={[
          { title: "When", cell: ({ at_ms }) => <Time at={at_ms} /> },
          { title: "Note", cell: ({ note }) => <Named name={<bdi>{note}</bdi>} /> },
          {
            title: "Credits",
            className: "end",
            cell: ({ millicredits }) =>
              millicredits === null ? "Cap lifted" : `${millicredits > 0 ? "+" : ""}${credits(millicredits)}`,
          },
        ]}
      />
    </Card>
  );
}
