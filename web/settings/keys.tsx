import { useQuery } from "@tanstack/react-query";
import { Ban, Plus } from "lucide-react";
import { someOf } from "../../src/contract/wording.js";
import type { CreatedKey, Key } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { Badge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { FormDialog } from "../ui/dialog.js";
import { Empty } from "../ui/states.js";
import { useDialog } from "../ui/use-dialog.js";
import { KeyDialog } from "./key-dialog.js";
import { Named, Roster, RowButton, timeColumn } from "./roster.js";
import { useShownOnce } from "./shown-once.js";

const nameOf = ({ label, key_id }: Key) => label || key_id;
const reachOf = ({ workspaces }: Key) =>
  workspaces
    ? someOf(
        workspaces.map(({ name }) => name),
        4,
      )
    : "All workspaces";

export function Keys() {
  const query = useQuery({ queryKey: ["keys"], queryFn: async () => (await client.keys.list()).reverse() });
  const { dialog, open, close } = useDialog();
  const { shown, show } = useShownOnce();
  const created = ({ key }: CreatedKey) =>
    show({
      title: "Your new key",
      what: "the key",
      text: key,
      advice: "The command line and the SDK read it from `COPPICE_API_KEY`. Over HTTP, it is the bearer.",
    });
  const revoke = (key: Key) =>
    open(
      <FormDialog
        title={`Revoke ${nameOf(key)}?`}
        verb="Revoke"
        danger
        onClose={close}
        onSubmit={() => client.keys.revoke(key.key_id)}
      >
        <p className="muted">It stops working at once, and its open streams and terminals are cut.</p>
      </FormDialog>,
    );
  return (
    <>
      <Roster<Key>
        title="API keys"
        about="For agents, scripts and CI. A key has a role, and can be kept to some workspaces."
        action={
          <Button look="primary" icon={Plus} onClick={() => open(<KeyDialog onCreated={created} onClose={close} />)}>
            New key
          </Button>
        }
        query={query}
        empty={<Empty title="No keys yet">Make one for each program, so that each can be revoked by itself.</Empty>}
        keyOf={({ key_id }) => key_id}
        textOf={(key) => `${key.label} ${key.role} ${key.workspaces?.map(({ name }) => name)}`}
        columns={[
          {
            title: "Key",
            cell: (key) => (
              <Named
                name={
                  <>
                    <bdi>{nameOf(key)}</bdi>
                    {(key.expires_at_ms ?? Infinity) <= Date.now() && <Badge tone="warn">Expired</Badge>}
                  </>
                }
              >
                {reachOf(key)}
              </Named>
            ),
          },
          { title: "Role", cell: ({ role }) => <Badge>{role}</Badge> },
          { title: "Id", className: "not-on-phone", cell: ({ key_id }) => <code className="muted">{key_id}</code> },
          timeColumn("Last used", (key) => key.used_at_ms),
          timeColumn("Expires", (key) => key.expires_at_ms),
        ]}
        buttons={(key) => <RowButton verb="Revoke" of={nameOf(key)} icon={Ban} onClick={() => revoke(key)} />}
      />
      {dialog ?? shown}
    </>
  );
}
