import { useQuery } from "@tanstack/react-query";
import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { describeReach } from "../../../src/contract/secret-terms.js";
import type { Secret, SecretChange } from "../../../src/sdk/index.js";
import { client } from "../../server/client.js";
import { useMay } from "../../server/queries.js";
import { Badge } from "../../ui/badges.js";
import { Button } from "../../ui/button.js";
import { Choice } from "../../ui/choice.js";
import { FormDialog } from "../../ui/dialog.js";
import { Card } from "../../ui/page.js";
import { Empty, Loaded, Notice } from "../../ui/states.js";
import { type Column, Table } from "../../ui/table.js";
import type { TabProps } from "../tab.js";
import { useRestartOffer } from "./restart-offer.js";

export function SecretsTab({ workspace, status }: TabProps) {
  const query = useQuery({ queryKey: ["granted", workspace.id], queryFn: () => client.secrets.of(workspace.id) });
  const mayManage = useMay("secret.manage");
  const [asked, ask] = useState<"grant" | Secret>();
  const { offer, offered } = useRestartOffer();
  const onClose = () => ask(undefined);

  const columns: Column<Secret>[] = [
    { title: "Name", cell: ({ name }) => <code>{name}</code> },
    {
      title: "The workspace has",
      cell: (secret) =>
        secret.readable_by_workspace ? (
          <span className="row wrap">
            <Badge tone="warn">Readable by the workspace</Badge>
            <span className="muted">the real value, {secret.file ? `in ${secret.file}` : "as a variable"}</span>
          </span>
        ) : (
          <span className="row wrap">
            <Badge tone="good">Brokered</Badge>
            <span className="muted">{describeReach(secret)}</span>
          </span>
        ),
    },
    {
      title: "Actions",
      untitled: true,
      className: "end",
      cell: (secret) =>
        mayManage && <Button look="quiet" icon={Trash2} label={`Revoke ${secret.name}`} onClick={() => ask(secret)} />,
    },
  ];
  const grant = mayManage && status.state !== "archived" && (
    <Button icon={Plus} onClick={() => ask("grant")}>
      Grant a secret
    </Button>
  );
  return (
    <Card title="Secrets" actions={grant}>
      <Loaded query={query}>
        {(secrets) =>
          secrets.length > 0 ? (
            <Table label="Secrets" rows={secrets} keyOf={({ name }) => name} columns={columns} />
          ) : (
            <Empty title="No secrets are granted">
              With a brokered secret, the workspace can use a token at the hosts that you name, and never sees it.
            </Empty>
          )
        }
      </Loaded>
      {asked === "grant" && (
        <GrantDialog id={workspace.id} granted={query.data ?? []} onGranted={offer} onClose={onClose} />
      )}
      {typeof asked === "object" && (
        <FormDialog
          title={`Revoke ${asked.name}?`}
          verb="Revoke"
          danger
          onClose={onClose}
          onSubmit={() => client.secrets.revoke(asked.name, workspace.id).then(offer)}
        >
          <p className="muted">This workspace loses it, and so do its forks at every depth.</p>
          {asked.readable_by_workspace && (
            <Notice tone="warn">
              They may have kept a copy of the value. To be sure, replace it where it was issued.
            </Notice>
          )}
        </FormDialog>
      )}
      {offered}
    </Card>
  );
}

interface GrantProps {
  id: string;
  granted: Secret[];
  onGranted(change: SecretChange): void;
  onClose(): void;
}

function GrantDialog({ id, granted, onGranted, onClose }: GrantProps) {
  const query = useQuery({ queryKey: ["grantable"], queryFn: () => client.secrets.list() });
  const [name, setName] = useState("");
  const others = query.data?.filter((secret) => !granted.some((other) => other.name === secret.name)) ?? [];
  const chosen = others.find((secret) => secret.name === name);
  const hint = (
    <>
      Its forks get it too, present and future. <Link href="/settings/secrets">Add a secret in Settings</Link>
    </>
  );
  return (
    <FormDialog
      title="Grant a secret"
      verb="Grant"
      onClose={onClose}
      onSubmit={() => client.secrets.grant(name, id).then(onGranted)}
    >
      <Choice
        label="Secret"
        hint={hint}
        options={[
          ["", query.data && others.length === 0 ? "There is none left to grant" : "Choose one"],
          ...others.map(({ name }) => [name, name] as const),
        ]}
        required
        value={name}
        onChange={({ target }) => setName(target.value)}
      />
      <Loaded query={query}>
        {() =>
          chosen &&
          (chosen.readable_by_workspace ? (
            <Notice tone="warn">The workspace gets the real value, which any program in it can read and leak.</Notice>
          ) : (
            <Notice>The workspace gets {describeReach(chosen)}.</Notice>
          ))
        }
      </Loaded>
    </FormDialog>
  );
}
