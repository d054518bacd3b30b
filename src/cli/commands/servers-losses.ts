import type { ServerConfig } from "../../contract/external.js";
import { shellWords } from "../../contract/wording.js";
import { lossesOf, lostByTransport } from "../../sdk/client-configs/lost-values.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import { agrees, canAsk } from "../prompt.js";
import { oneLine } from "../text.js";

export async function confirmReplacing(context: Context, configs: ServerConfig[]): Promise<void> {
  await confirm(context, lossesOf(configs, await context.client.servers.list()));
}

export async function confirmTransport(context: Context, name: string, transport: string): Promise<void> {
  const saved = (await context.client.servers.list()).find((server) => server.name === name);
  const lost = saved ? lostByTransport(saved, transport) : [];
  await confirm(context, lost.length > 0 ? [{ name, lost }] : []);
}

/** @throws unless no stored value is lost, or the person agrees. */
async function confirm({ output }: Context, losses: ReturnType<typeof lossesOf>): Promise<void> {
  const [first] = losses;
  if (!first) return;
  const detail = losses.map(({ name, lost }) => oneLine(`${name} would lose its stored ${lost.join(", ")}.`)).join(" ");
  if (canAsk() && !output.json && (await agrees(`${detail} Go on?`))) return;
  const name = shellWords([first.name]);
  const remedy =
    "Nothing was changed. Give those values too, or forget them first: " +
    `\`coppice servers edit ${name}\` with --drop-env or --drop-header, or \`coppice servers remove ${name}\`.`;
  throw new Failure("confirmation_needed", detail, remedy, { losses });
}
