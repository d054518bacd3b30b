import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { size } from "../../../src/contract/wording.js";
import type { NetworkStatus, TrafficEntry, Workspace } from "../../../src/sdk/index.js";
import { useAction } from "../../server/action.js";
import { Badge } from "../../ui/badges.js";
import { Button } from "../../ui/button.js";
import { Segments } from "../../ui/field.js";
import { Card } from "../../ui/page.js";
import { Empty, Loaded, Prose } from "../../ui/states.js";
import { type Column, Table } from "../../ui/table.js";
import { Time } from "../../ui/time.js";
import { useUrlState } from "../../ui/url-state.js";
import { destinationOf, obstacleOf } from "./denials.js";

const atFirst = 100;
const keyOf = (entry: TrafficEntry) => `${entry.verdict} ${destinationOf(entry)}`;

const explanations = {
  policy: "The workspace's policy does not list it.",
  ceiling: "The server's ceiling forbids it. Only an administrator can change that, with `coppice network ceiling`.",
  name: "An allowlist cannot hold this name.",
  none: "The policy allows it now.",
};

export function TrafficLog(props: { workspace: Workspace; network: NetworkStatus; mayAllow: boolean }) {
  const { workspace, network, mayAllow } = props;
  const query = useQuery({ queryKey: ["traffic", workspace.id], queryFn: () => workspace.network.log() });
  const [show, setShow] = useUrlState("show", "all");
  const [most, setMost] = useState(atFirst);
  /** While the pointer is over the rows they keep their order, so that a click cannot allow another host. */
  const [held, hold] = useState<string[]>();
  const allow = useAction((host: string) =>
    workspace.network.allow({ hosts: [host] }).then(() => `Added ${host} to the allowlist.`),
  );

  function noteOn(entry: TrafficEntry) {
    if (entry.verdict === "allowed") return entry.secrets.length > 0 && `With ${entry.secrets.join(", ")}`;
    const obstacle = obstacleOf(entry, network);
    if (obstacle !== "rule") return explanations[obstacle];
    return `No policy can allow it: ${entry.reason?.replace(/^Coppice: /, "") ?? "the server refused it."}`;
  }
  const figure = (title: string, cell: Column<TrafficEntry>["cell"]): Column<TrafficEntry> => ({
    title,
    className: "end not-on-phone",
    cell: (entry) => <span className="muted">{cell(entry)}</span>,
  });
  const columns: Column<TrafficEntry>[] = [
    {
      title: "Host",
      cell: (entry) => (
        <>
          <code>{destinationOf(entry)}</code>
          {noteOn(entry) && (
            <p className="muted traffic-reason">
              <Prose text={noteOn(entry) || ""} />
            </p>
          )}
        </>
      ),
    },
    { title: "Verdict", cell: ({ verdict }) => <Badge tone={verdict === "denied" ? "bad" : "good"}>{verdict}</Badge> },
    figure("Connections", ({ connections }) => connections),
    figure("Sent", ({ sent_bytes }) => size(sent_bytes)),
    figure("Received", ({ received_bytes }) => size(received_bytes)),
    figure("Last", ({ last_at_ms }) => <Time at={last_at_ms} />),
    {
      title: "Actions",
      untitled: true,
      className: "end",
      cell(entry) {
        if (!mayAllow || entry.verdict === "allowed" || obstacleOf(entry, network) !== "policy") return null;
        const host = destinationOf(entry);
        const busy = allow.isPending && allow.variables === host;
        return (
          <Button label={`Allow ${host}`} busy={busy} onClick={() => allow.mutate(host)}>
            Allow
          </Button>
        );
      },
    },
  ];

  function table(entries: TrafficEntry[]) {
    const places = new Map(held?.map((key, index) => [key, index]));
    const placeOf = (entry: TrafficEntry) => places.get(keyOf(entry)) ?? places.size;
    const rows = entries
      .filter(({ verdict }) => show !== "denied" || verdict === "denied")
      .sort((a, b) => placeOf(a) - placeOf(b));
    if (rows.length === 0) {
      const title = show === "denied" ? "Nothing was denied" : "No connections yet";
      return <Empty title={title}>Each host that the workspace reaches, or is refused, shows up here.</Empty>;
    }
    return (
      <div className="traffic" onPointerEnter={() => hold(rows.map(keyOf))} onPointerLeave={() => hold(undefined)}>
        <Table label="Connections" rows={rows.slice(0, most)} keyOf={keyOf} columns={columns} />
        {rows.length > most && (
          <p className="padded">
            <Button onClick={() => setMost(Infinity)}>Show all {rows.length}</Button>
          </p>
        )}
      </div>
    );
  }
  const filter = <Segments label="Show" options={{ all: "All", denied: "Denied" }} value={show} onChange={setShow} />;
  return (
    <Card title="Network log" actions={filter}>
      <Loaded query={query}>{table}</Loaded>
    </Card>
  );
}
