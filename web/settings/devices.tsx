import { useQuery } from "@tanstack/react-query";
import { Ban, Plus } from "lucide-react";
import { Link } from "wouter";
import type { Connector, Device } from "../../src/sdk/index.js";
import { useAction } from "../server/action.js";
import { client } from "../server/client.js";
import { Badge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { FormDialog } from "../ui/dialog.js";
import { Empty } from "../ui/states.js";
import { useDialog } from "../ui/use-dialog.js";
import { PairDialog } from "./pair-dialog.js";
import { Named, Roster, RowButton, timeColumn } from "./roster.js";

const nameOf = ({ label, device_id }: Device) => label || device_id;

export function Devices() {
  const devices = useQuery({ queryKey: ["devices"], queryFn: async () => (await client.devices()).reverse() });
  const connectors = useQuery({ queryKey: ["connectors"], queryFn: () => client.connectors.list() });
  const pairing = useAction(async () => ({ before: await client.devices(), ...(await client.pairingCode()) }));
  const { dialog, open, close } = useDialog();
  const revokeButton = (name: string, effect: string, revoke: () => Promise<unknown>) => (
    <RowButton
      verb="Revoke"
      of={name}
      icon={Ban}
      onClick={() =>
        open(
          <FormDialog title={`Revoke ${name}?`} verb="Revoke" danger onClose={close} onSubmit={revoke}>
            <p className="muted">{effect}</p>
          </FormDialog>,
        )
      }
    />
  );
  const isNew = ({ device_id }: Device) => !pairing.data?.before.some((known) => known.device_id === device_id);
  return (
    <>
      <Roster<Device>
        title="Paired devices"
        about="Each can do all that you can."
        action={
          <Button look="primary" icon={Plus} busy={pairing.isPending} onClick={() => pairing.mutate()}>
            Pair a device
          </Button>
        }
        query={devices}
        empty={<Empty title="No paired devices">A phone or another computer signs in with a six-digit code.</Empty>}
        keyOf={({ device_id }) => device_id}
        textOf={nameOf}
        columns={[
          { title: "Device", cell: (device) => <Named name={<bdi>{nameOf(device)}</bdi>}>{device.device_id}</Named> },
          timeColumn("Paired", (device) => device.created_at_ms),
          timeColumn("Last used", (device) => device.used_at_ms),
        ]}
        buttons={(device) =>
          revokeButton(
            nameOf(device),
            "It is signed out at once. The keys, connectors and devices that were made through it end too.",
            () => client.revokeDevice(device.device_id),
          )
        }
      />
      <Roster<Connector>
        title="Remote connectors"
        about="Clients that you let in, such as claude.ai and ChatGPT. Each chose its own name."
        query={connectors}
        empty={
          <Empty title="No connectors">
            <Link href="/connect?client=web">Connect one</Link> with this server's URL.
          </Empty>
        }
        keyOf={({ connector_id }) => connector_id}
        textOf={({ name, client_id }) => `${name} ${client_id}`}
        columns={[
          { title: "Connector", cell: ({ name, client_id }) => <Named name={<bdi>{name}</bdi>}>{client_id}</Named> },
          { title: "Role", cell: ({ role }) => <Badge>{role}</Badge> },
          timeColumn("Let in", (connector) => connector.created_at_ms),
          timeColumn("Last used", (connector) => connector.used_at_ms),
        ]}
        buttons={({ name, connector_id }) =>
          revokeButton(name, "Its tokens and its open calls end at once. Services that it started run on.", () =>
            client.connectors.revoke(connector_id),
          )
        }
      />
      {pairing.data && <PairDialog {...pairing.data} paired={devices.data?.find(isNew)} onClose={pairing.reset} />}
      {dialog}
    </>
  );
}
