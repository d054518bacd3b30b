import { useState } from "react";
import { describeStale } from "../../../src/contract/secret-terms.js";
import { count } from "../../../src/contract/wording.js";
import type { SecretChange, StaleService } from "../../../src/sdk/index.js";
import { client } from "../../server/client.js";
import { FormDialog } from "../../ui/dialog.js";

/** After a change of a secret, offers to restart the services that it has not reached. The view renders `offered`. */
export function useRestartOffer() {
  const [stale, setStale] = useState<StaleService[]>([]);
  const services = count(stale.length, "service");
  async function restart() {
    for (const { workspace_id, service } of stale) await client.workspace(workspace_id).services.restart(service);
    return `Restarted ${services}.`;
  }
  return {
    offer: ({ stale_services }: SecretChange) => setStale(stale_services),
    offered: stale.length > 0 && (
      <FormDialog title={`Restart ${services}?`} verb="Restart" onClose={() => setStale([])} onSubmit={restart}>
        <p className="muted">{describeStale(stale)}</p>
      </FormDialog>
    ),
  };
}
