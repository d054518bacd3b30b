import { useQuery } from "@tanstack/react-query";
import { ArrowLeft, Plus, RotateCw, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { describeStaleSecrets } from "../../../src/contract/secret-terms.js";
import { count, describeOutcome } from "../../../src/contract/wording.js";
import type { Service } from "../../../src/sdk/index.js";
import { useAction } from "../../server/action.js";
import { Badge } from "../../ui/badges.js";
import { Button } from "../../ui/button.js";
import { FormDialog } from "../../ui/dialog.js";
import { Card } from "../../ui/page.js";
import { Empty, Loaded, Notice } from "../../ui/states.js";
import { type Column, Table } from "../../ui/table.js";
import { LogView } from "../jobs/log-view.js";
import { useMayChange } from "../may.js";
import type { TabProps } from "../tab.js";
import { Command } from "../text/command.js";
import { AddDialog } from "./add-dialog.js";

const tones = { running: "good", restarting: "warn", stopped: "plain" } as const;
const StateBadge = ({ state }: Service) => <Badge tone={tones[state]}>{state}</Badge>;

const failuresOf = ({ failures, last_outcome }: Service) =>
  failures > 0 && `Ended early ${count(failures, "time")}: ${describeOutcome(last_outcome)}`;

export function ServicesTab(props: TabProps) {
  const { workspace, status, base, rest } = props;
  const [, navigate] = useLocation();
  const query = useQuery({ queryKey: ["services", workspace.id], queryFn: () => workspace.services.list() });
  const mayChange = useMayChange("workspace.exec", status);
  const restart = useAction((name: string) => workspace.services.restart(name).then(() => `Restarted ${name}.`));
  const [adding, setAdding] = useState(false);
  const [removing, setRemoving] = useState<string>();

  async function remove(name: string) {
    await workspace.services.remove(name);
    if (rest) navigate(`${base}/services`);
    return `Removed ${name}.`;
  }
  const buttons = ({ name }: Service) =>
    mayChange && (
      <span>
        <Button
          look="quiet"
          icon={RotateCw}
          label={status.state === "running" ? `Restart ${name}` : `Wake the workspace, and start ${name}`}
          busy={restart.isPending && restart.variables === name}
          onClick={() => restart.mutate(name)}
        />
        <Button look="quiet" icon={Trash2} label={`Remove ${name}`} onClick={() => setRemoving(name)} />
      </span>
    );
  const columns: Column<Service>[] = [
    { title: "Name", cell: ({ name }) => <Link href={`${base}/services/${name}`}>{name}</Link> },
    {
      title: "State",
      cell: (service) => (
        <span className="row">
          <StateBadge {...service} />
          {service.stale_secrets.length > 0 && <Badge tone="warn">Needs a restart</Badge>}
          <span className="muted not-on-phone">{failuresOf(service)}</span>
        </span>
      ),
    },
    { title: "Command", className: "not-on-phone", cell: ({ argv }) => <Command argv={argv} /> },
    { title: "Port", className: "end", cell: ({ port }) => port },
    {
      title: "Log",
      untitled: true,
      className: "end not-on-phone",
      cell: ({ name }) => (
        <Link className="button quiet" href={`${base}/services/${name}`} aria-label={`Log of ${name}`}>
          Log
        </Link>
      ),
    },
    { title: "Actions", untitled: true, className: "end", cell: buttons },
  ];

  function one(services: Service[]) {
    const service = services.find(({ name }) => name === rest);
    if (!service) {
      return (
        <Empty title="There is no such service">
          <Link href={`${base}/services`}>See all services</Link>
        </Empty>
      );
    }
    return (
      <>
        <div className="row">
          <Link className="button quiet icon" href={`${base}/services`} aria-label="All services" title="All services">
            <ArrowLeft />
          </Link>
          <h2 className="clip">{service.name}</h2>
          <StateBadge {...service} />
          <span className="grow muted">
            <Command argv={service.argv} />
          </span>
          {buttons(service)}
        </div>
        {service.failures > 0 && <Notice tone="warn">{failuresOf(service)}. This is the log of its latest run.</Notice>}
        {service.stale_secrets.length > 0 && <Notice tone="warn">It {describeStaleSecrets(service)}.</Notice>}
        {service.exec_id ? (
          <LogView key={service.exec_id} workspace={workspace} id={service.exec_id} />
        ) : (
          <Empty title="It has not run here yet">It starts when the workspace does.</Empty>
        )}
      </>
    );
  }
  const add = mayChange && (
    <Button icon={Plus} onClick={() => setAdding(true)}>
      Add a service
    </Button>
  );
  return (
    <>
      {rest ? (
        <Loaded query={query}>{one}</Loaded>
      ) : (
        <Card title="Services" actions={add}>
          <Loaded query={query}>
            {(services) =>
              services.length > 0 ? (
                <Table label="Services" rows={services} keyOf={({ name }) => name} columns={columns} />
              ) : (
                <Empty title="No services">
                  A service, such as a dev server, starts whenever the workspace does, starts again when it ends, and
                  passes to forks.
                </Empty>
              )
            }
          </Loaded>
        </Card>
      )}
      {adding && (
        <AddDialog {...props} taken={query.data?.map(({ name }) => name) ?? []} onClose={() => setAdding(false)} />
      )}
      {removing && (
        <FormDialog
          title={`Remove ${removing}?`}
          verb="Remove"
          danger
          onClose={() => setRemoving(undefined)}
          onSubmit={() => remove(removing)}
        >
          <p className="muted">It stops, and does not start again. Forks that have it keep it.</p>
        </FormDialog>
      )}
    </>
  );
}
