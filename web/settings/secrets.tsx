import { useQuery } from "@tanstack/react-query";
import { Plus, RefreshCw, Trash2 } from "lucide-react";
import { someOf } from "../../src/contract/wording.js";
import type { Secret } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { Badge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { FormDialog } from "../ui/dialog.js";
import { Empty } from "../ui/states.js";
import { useDialog } from "../ui/use-dialog.js";
import { useRestartOffer } from "../workspace/secrets/restart-offer.js";
import { Named, Roster, RowButton, timeColumn } from "./roster.js";
import { AddSecret, RotateSecret } from "./secret-dialogs.js";

function reachOf({ kind, file, hosts, methods, paths }: Secret): string {
  if (kind === "written") return `Workspaces can read it, ${file ? `in ${file}` : "as a variable"}`;
  const narrowed = [...methods, ...paths];
  return hosts.join(", ") + (narrowed.length ? ` (only ${narrowed.join(", ")})` : "");
}

export function Secrets() {
  const query = useQuery({ queryKey: ["account-secrets"], queryFn: () => client.secrets.list() });
  const { dialog, open, close } = useDialog();
  const { offer, offered } = useRestartOffer();
  const remove = (name: string, holders: string[]) =>
    open(
      <FormDialog
        title={`Remove ${name}?`}
        verb="Remove"
        danger
        onClose={close}
        onSubmit={() => client.secrets.remove(name).then(offer)}
      >
        <p className="muted">Its value is forgotten{holders.length > 0 && `, and taken from ${someOf(holders, 4)}`}.</p>
      </FormDialog>,
    );
  return (
    <>
      <Roster<Secret & { workspaces: string[] }>
        title="Secrets"
        about="A value is never shown again. Grant one on a workspace's Secrets tab."
        action={
          <Button look="primary" icon={Plus} onClick={() => open(<AddSecret onClose={close} />)}>
            Add a secret
          </Button>
        }
        query={query}
        empty={<Empty title="No secrets yet">Let workspaces use a token, such as GitHub's, without holding it.</Empty>}
        keyOf={({ name }) => name}
        textOf={(secret) => `${secret.kind} ${reachOf(secret)} ${secret.workspaces}`}
        columns={[
          {
            title: "Secret",
            cell: (secret) => (
              <Named
                name={
                  <>
                    <code>{secret.name}</code>
                    {secret.kind === "written" ? <Badge tone="warn">Written</Badge> : <Badge>Brokered</Badge>}
                    {secret.by_reference && <Badge>By reference</Badge>}
                  </>
                }
              >
                {reachOf(secret)}
              </Named>
            ),
          },
          {
            title: "Granted to",
            className: "not-on-phone",
            cell: ({ workspaces }) => someOf(workspaces, 4) || <span className="muted">none</span>,
          },
          timeColumn("Value set", (secret) => secret.rotated_at_ms ?? secret.created_at_ms),
        ]}
        buttons={(secret) => (
          <>
            <RowButton
              verb="Rotate"
              of={secret.name}
              icon={RefreshCw}
              onClick={() => open(<RotateSecret secret={secret} onRotated={offer} onClose={close} />)}
            />
            <RowButton
              verb="Remove"
              of={secret.name}
              icon={Trash2}
              onClick={() => remove(secret.name, secret.workspaces)}
            />
          </>
        )}
      />
      {dialog}
      {offered}
    </>
  );
}
