import "../text/command.css";
import { useQuery } from "@tanstack/react-query";
import { ExternalLink, Pencil, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import type { PortShare } from "../../../src/sdk/index.js";
import { useMay } from "../../server/queries.js";
import { Badge } from "../../ui/badges.js";
import { Button } from "../../ui/button.js";
import { CopyButton } from "../../ui/copy.js";
import { FormDialog } from "../../ui/dialog.js";
import { Card } from "../../ui/page.js";
import { Empty, Loaded } from "../../ui/states.js";
import { type Column, Table } from "../../ui/table.js";
import { Time } from "../../ui/time.js";
import type { TabProps } from "../tab.js";
import { accesses, LinkDialog } from "./link-dialog.js";

export function LinksTab(props: TabProps) {
  if (useMay("link.manage")) return <Links {...props} />;
  return <Empty title="Links are for the workspace's owner">Your role can neither see nor change them.</Empty>;
}

function Links({ workspace, status }: TabProps) {
  const query = useQuery({ queryKey: ["links", workspace.id], queryFn: () => workspace.ports() });
  const [editing, edit] = useState<{ link?: PortShare }>();
  const [revoking, setRevoking] = useState<number>();
  const isLive = status.state !== "archived";

  const columns: Column<PortShare>[] = [
    { title: "Port", cell: ({ port }) => port },
    { title: "URL", className: "not-on-phone", cell: ({ url }) => <div className="mono clip elastic">{url}</div> },
    { title: "Access", cell: ({ access }) => <Badge tone={accesses[access].tone}>{accesses[access].word}</Badge> },
    {
      title: "Expires",
      cell: ({ expires_at_ms }) => (
        <span className="muted">{expires_at_ms ? <Time at={expires_at_ms} /> : "never"}</span>
      ),
    },
    {
      title: "Actions",
      untitled: true,
      className: "end",
      cell(link) {
        const what = `the link to port ${link.port}`;
        return (
          <>
            <CopyButton text={link.url} what={what} />
            <a className="button quiet icon" href={link.url} target="_blank" rel="noreferrer" title={`Open ${what}`}>
              <ExternalLink />
            </a>
            {isLive && <Button look="quiet" icon={Pencil} label={`Change ${what}`} onClick={() => edit({ link })} />}
            <Button look="quiet" icon={Trash2} label={`Revoke ${what}`} onClick={() => setRevoking(link.port)} />
          </>
        );
      },
    },
  ];
  const create = isLive && (
    <Button icon={Plus} onClick={() => edit({})}>
      Create a link
    </Button>
  );
  const about = isLive ? "A visit wakes a paused workspace." : "They do not answer while the workspace is archived.";
  return (
    <Card title="Links" about={about} actions={create}>
      <Loaded query={query}>
        {(links) =>
          links.length > 0 ? (
            <Table label="Links" rows={links} keyOf={({ token }) => token} columns={columns} />
          ) : (
            <Empty title="No links">A link is a URL for one of the workspace's ports, to open or to share.</Empty>
          )
        }
      </Loaded>
      {editing && (
        <LinkDialog workspace={workspace} open={query.data ?? []} link={editing.link} onClose={() => edit(undefined)} />
      )}
      {revoking && (
        <FormDialog
          title={`Revoke the link to port ${revoking}?`}
          verb="Revoke"
          danger
          onClose={() => setRevoking(undefined)}
          onSubmit={() => workspace.revoke(revoking)}
        >
          <p className="muted">Its URL stops working for good. A new link to this port gets another.</p>
        </FormDialog>
      )}
    </Card>
  );
}
