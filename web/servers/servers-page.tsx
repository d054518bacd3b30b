import "./servers.css";
import { useQuery } from "@tanstack/react-query";
import { ClipboardPaste, Plus } from "lucide-react";
import { client } from "../server/client.js";
import { Button } from "../ui/button.js";
import { FormDialog } from "../ui/dialog.js";
import { onDemand } from "../ui/on-demand.js";
import { Page } from "../ui/page.js";
import { Empty, Loaded } from "../ui/states.js";
import { useDialog } from "../ui/use-dialog.js";
import { ServerDialog } from "./server-dialog.js";
import { ServerRow } from "./server-row.js";

const ImportDialog = onDemand(async () => (await import("./import-dialog.js")).ImportDialog);

export function ServersPage() {
  const query = useQuery({ queryKey: ["servers"], queryFn: () => client.servers.list() });
  const { dialog, open, close } = useDialog();
  const saved = query.data;
  const actions = saved && (
    <>
      <Button icon={ClipboardPaste} onClick={() => open(<ImportDialog saved={saved} onClose={close} />)}>
        Import
      </Button>
      <Button look="primary" icon={Plus} onClick={() => open(<ServerDialog onClose={close} />)}>
        Add a server
      </Button>
    </>
  );
  const remove = (name: string) =>
    open(
      <FormDialog
        title={`Remove ${name}?`}
        verb="Remove"
        danger
        onClose={close}
        onSubmit={() => client.servers.remove(name)}
      >
        <p className="muted">It stops, and its stored values are forgotten. To keep them, disable it instead.</p>
      </FormDialog>,
    );
  return (
    <Page title="External servers" actions={actions}>
      <p className="muted">Agents get these MCP servers' tools beside Coppice's own, and never hold their keys.</p>
      <div className="card">
        <Loaded query={query}>
          {(servers) =>
            servers.length === 0 ? (
              <Empty title="No servers yet">Add one by its command or URL, or import a client's config.</Empty>
            ) : (
              <ul aria-label="Servers">
                {servers.map((server) => (
                  <ServerRow
                    key={server.name}
                    server={server}
                    onEdit={() => open(<ServerDialog saved={server} onClose={close} />)}
                    onRemove={() => remove(server.name)}
                  />
                ))}
              </ul>
            )
          }
        </Loaded>
      </div>
      {dialog}
    </Page>
  );
}
