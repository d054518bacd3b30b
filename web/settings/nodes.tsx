import { useQuery } from "@tanstack/react-query";
import { describeCache, describeDisk, describeLimitations } from "../../src/contract/fleet-wording.js";
import type { NodeStatus } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { Badge, type Tone } from "../ui/badges.js";
import { Card } from "../ui/page.js";
import { Empty, Prose } from "../ui/states.js";
import type { Column } from "../ui/table.js";
import { Named, Roster, timeColumn } from "./roster.js";

const states: Record<NodeStatus["state"], { tone: Tone; meaning?: string }> = {
  ready: { tone: "good" },
  cordoned: { tone: "plain", meaning: "It is given no workspaces." },
  full: { tone: "warn", meaning: "Its disk is full, so it is given no workspaces." },
  unreachable: { tone: "warn", meaning: "Its agent does not answer. Its workspaces wait for it." },
  lost: { tone: "bad", meaning: "Its lease has lapsed. Its workspaces wake elsewhere." },
};

const identity: Column<NodeStatus>[] = [
  {
    title: "Node",
    cell: ({ name, state }) => (
      <Named
        name={
          <>
            {name}
            <Badge tone={states[state]?.tone}>{state}</Badge>
          </>
        }
      >
        {states[state]?.meaning}
      </Named>
    ),
  },
  { title: "Running", className: "end", cell: ({ workspaces }) => workspaces },
  { title: "Disk free", className: "end", cell: describeDisk },
];

const caching: Column<NodeStatus>[] = [
  { title: "Cache", className: "end not-on-phone", cell: describeCache },
  { title: "Unsent layers", className: "end not-on-phone", cell: ({ cache }) => cache?.unsent ?? "-" },
];

const agent: Column<NodeStatus>[] = [
  { title: "Version", className: "end not-on-phone", cell: ({ version }) => version ?? "-" },
  { ...timeColumn("Seen", ({ seen_at_ms }: NodeStatus) => seen_at_ms), className: "end not-on-phone" },
];

export function Nodes() {
  const query = useQuery({ queryKey: ["nodes"], queryFn: () => client.nodes() });
  const nodes = query.data ?? [];
  const limitations = describeLimitations(nodes);
  return (
    <>
      <Roster<NodeStatus>
        title="Nodes"
        about="The machines that run workspaces."
        query={query}
        empty={<Empty title="No nodes">Check that the agents run.</Empty>}
        keyOf={({ name }) => name}
        textOf={({ state }) => state}
        columns={[...identity, ...(nodes.some(({ cache }) => cache) ? caching : []), ...agent]}
      />
      {limitations.length > 0 && (
        <Card title="Limitations" about="What workspaces cannot do there.">
          {limitations.map((line, index) => (
            <p key={line} className={index ? "settings-foot" : "padded"}>
              <Prose text={line} />
            </p>
          ))}
        </Card>
      )}
    </>
  );
}
