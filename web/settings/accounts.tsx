import { Ban, CircleCheck, Plus, RefreshCw, Shield, ShieldOff } from "lucide-react";
import { Link } from "wouter";
import type { User, UserWithCredential } from "../../src/sdk/index.js";
import { useAction } from "../server/action.js";
import { client } from "../server/client.js";
import { useServerInfo } from "../server/queries.js";
import { useUsers } from "../server/users.js";
import { Badge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, Tick } from "../ui/field.js";
import { useDialog } from "../ui/use-dialog.js";
import { Named, Roster, RowButton, timeColumn } from "./roster.js";
import { useShownOnce } from "./shown-once.js";

const rank = "An administrator manages every account, and can run programs on the server's machine.";

export function Accounts() {
  const users = useUsers();
  const me = useServerInfo().data;
  const { dialog, open, close } = useDialog();
  const { shown, show } = useShownOnce();
  const enable = useAction((name: string) => client.users.change(name, { disabled: false }));
  const handOver = ({ name, credential }: UserWithCredential) =>
    show({
      title: `The credential of ${name}`,
      what: "the credential",
      text: credential,
      advice: `Its holder pastes it at \`${location.origin}/signin\`, or into \`coppice login\`.`,
    });

  const add = () =>
    open(
      <FormDialog
        title="Add an account"
        verb="Add"
        onClose={close}
        onSubmit={(field) => client.users.add(field("name"), { administrator: !!field("rank") }).then(handOver)}
      >
        <Field label="Name" name="name" required maxLength={254} hint="Letters, digits and . _ @ + -" />
        <Tick label="Administrator" name="rank" />
        <p className="muted">{rank}</p>
      </FormDialog>,
    );

  function buttons({ user_id, name, administrator, disabled_at_ms }: User) {
    // Rotating would sign this page out before the new credential was read, and the others would lock it out.
    if (user_id === me?.user_id) return null;
    const confirmed = (verb: string, icon: typeof Ban, effect: string, onSubmit: () => Promise<unknown>) => (
      <RowButton
        {...{ verb, icon }}
        of={name}
        onClick={() =>
          open(
            <FormDialog title={`${verb}: ${name}?`} verb={verb} danger onClose={close} onSubmit={onSubmit}>
              <p className="muted">{effect}</p>
            </FormDialog>,
          )
        }
      />
    );
    const change = (to: { administrator?: boolean; disabled?: boolean }) => () => client.users.change(name, to);
    const rotate = confirmed(
      "Rotate",
      RefreshCw,
      "It gets a new credential. Its keys, devices, sign-ins and connectors end with the old one.",
      () => client.users.rotate(name).then(handOver),
    );
    // The first account is always an enabled administrator.
    if (user_id === users.data?.[0]?.user_id) return rotate;
    return (
      <>
        {administrator
          ? confirmed("Take rank", ShieldOff, "It becomes an ordinary account.", change({ administrator: false }))
          : confirmed("Make administrator", Shield, rank, change({ administrator: true }))}
        {disabled_at_ms ? (
          <RowButton verb="Enable" of={name} icon={CircleCheck} onClick={() => enable.mutate(name)} />
        ) : (
          confirmed(
            "Disable",
            Ban,
            "All its tokens are refused, and its workspaces are paused. Nothing is deleted.",
            change({ disabled: true }),
          )
        )}
        {rotate}
      </>
    );
  }

  return (
    <>
      <Roster<User>
        title="Accounts"
        about="Each has its own workspaces, secrets and keys. Choose a name for its limits and credits."
        action={
          <Button look="primary" icon={Plus} onClick={add}>
            Add an account
          </Button>
        }
        query={users}
        empty={null}
        keyOf={({ user_id }) => user_id}
        textOf={({ name }) => name}
        columns={[
          {
            title: "Account",
            cell: ({ user_id, name, administrator, disabled_at_ms }) => (
              <Named
                name={
                  <>
                    <Link href={`/settings/limits?account=${encodeURIComponent(name)}`}>{name}</Link>
                    {user_id === me?.user_id && <Badge>You</Badge>}
                    {administrator && <Badge tone="info">Administrator</Badge>}
                    {disabled_at_ms !== null && <Badge tone="bad">Disabled</Badge>}
                  </>
                }
              />
            ),
          },
          timeColumn("Added", (user) => user.created_at_ms),
        ]}
        buttons={buttons}
      />
      <p className="muted">
        To rotate your own credential, which signs this page out, run <code>coppice user rotate {me?.user_name}</code>.
      </p>
      {dialog ?? shown}
    </>
  );
}
