import { Option } from "commander";
import { describeStale } from "../contract/secret-terms.js";
import type { SecretChange, StaleService } from "../sdk/index.js";
import type { Context } from "./context.js";
import { agrees, canAsk } from "./prompt.js";

export const restartOption = () => new Option("--restart", "restart the services that need it to follow the change");

/** Restarts the services that a change of secrets has not reached, if the user wants that. Gives those that are left. */
export async function offerRestart(
  { client, output }: Context,
  changes: SecretChange[],
  isWanted: boolean | undefined,
): Promise<StaleService[]> {
  const all = changes.flatMap(({ stale_services }) => stale_services);
  const stale = [...new Map(all.map((each) => [`${each.workspace_id} ${each.service}`, each])).values()];
  if (stale.length === 0) return [];
  if (!isWanted) output.note(describeStale(stale));
  if (!isWanted && (output.json || !canAsk() || !(await agrees("Restart now?")))) {
    for (const { workspace, service } of stale) output.note(`  coppice service restart ${workspace} ${service}`);
    return stale;
  }
  for (const { workspace_id, workspace, service } of stale) {
    await client.workspace(workspace_id).services.restart(service);
    output.note(`Restarted ${service} in ${workspace}.`);
  }
  return [];
}

/** Prints the result of one change: the text before the offer, or the JSON after it. */
export async function showChange(context: Context, change: SecretChange, text: string, restart: boolean | undefined) {
  const { stale_services: _, ...secret } = change;
  if (!context.output.json) context.output.result(undefined, text);
  context.output.result({ secret, stale_services: await offerRestart(context, [change], restart) }, "");
}
