import type { UseQueryResult } from "@tanstack/react-query";
import { describeAmount, type LimitName, limitNames, usedOfLimits } from "../../../src/contract/plan-terms.js";
import type { Plan } from "../../../src/sdk/index.js";
import { Badge } from "../../ui/badges.js";
import { Card } from "../../ui/page.js";
import { Loaded } from "../../ui/states.js";
import { Table } from "../../ui/table.js";
import { Named } from "../roster.js";

export const limitTitles: Record<LimitName, string> = {
  max_workspaces: "Workspaces",
  max_concurrent: "Running at once",
  exec_max_concurrent: "Commands at once",
  disk_bytes: "Disk",
  memory_bytes: "Memory of each workspace",
  cpus: "CPUs of each workspace",
  processes: "Processes in each workspace",
};

export function LimitsCard({ query }: { query: UseQueryResult<Plan> }) {
  return (
    <Card title="Limits" about="An administrator sets them.">
      <Loaded query={query}>{(plan) => <Limits {...plan} />}</Loaded>
    </Card>
  );
}

function Limits({ limits, own, not_enforced, in_use }: Plan) {
  const used = usedOfLimits(in_use);
  const title = (name: LimitName) => (
    <>
      {limitTitles[name]}
      {not_enforced.some((each) => each === name) && <Badge tone="warn">Not enforced</Badge>}
    </>
  );
  return (
    <>
      <Table
        label="Limits"
        rows={limitNames}
        keyOf={(name) => name}
        columns={[
          { title: "Limit", cell: (name) => <Named name={title(name)} /> },
          {
            title: "Share in use",
            untitled: true,
            className: "not-on-phone",
            cell: (name) => <Share label={limitTitles[name]} used={used[name]} most={limits[name]} />,
          },
          {
            title: "In use",
            className: "end",
            cell: (name) => used[name] !== undefined && describeAmount(name, used[name]),
          },
          { title: "Most", className: "end", cell: (name) => describeAmount(name, limits[name]) },
          {
            title: "From",
            className: "end not-on-phone",
            cell: (name) => <span className="muted">{own.includes(name) ? "account" : "default"}</span>,
          },
        ]}
      />
      {not_enforced.length > 0 && (
        <p className="muted settings-foot">
          This machine gives the server no cgroup for the limits that are not enforced. <code>coppice doctor</code> says
          more.
        </p>
      )}
    </>
  );
}

function Share({ label, used, most }: { label: string; used: number | undefined; most: number | null }) {
  if (used === undefined || most === null) return null;
  const share = most ? Math.min(1, used / most) : 1;
  const tone = share === 1 ? "bad" : share >= 0.8 ? "warn" : "info";
  return <progress className={`usage-share ${tone}`} aria-label={`${label}, share in use`} value={share} />;
}
