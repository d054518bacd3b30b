import type { AuditEntry } from "../../contract/audit.js";
import { limits } from "../../contract/limits.js";
import { lifetimeMs, wholeNumber } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { shorten } from "../text.js";

interface Options {
  user?: string;
  workspace?: string;
  action?: string;
  since?: number;
  limit: number;
}

export function auditCommands({ client, output }: Context): Subcommand[] {
  const audit = new Subcommand("audit", {
    summary: "Show who did what, the latest last",
    details: "An administrator sees every account, and others their own.",
    examples: ["coppice audit", "coppice audit --user NAME --action secrets --since 7d"],
  })
    .option("--user <name>", "only this account")
    .option("--workspace <name>", "only this workspace")
    .option("--action <start>", "only actions that start with this, such as keys or workspaces.exec")
    .option("--since <time>", "only this far back, such as 12h or 7d", lifetimeMs)
    .option("--limit <count>", "the most entries to show", wholeNumber(1, 1_000_000), 50)
    .action(async ({ since, limit, ...filters }: Options) => {
      const { user, workspace, action } = filters;
      const query = { user, workspace, action, since_ms: since && Math.max(0, Date.now() - since) };
      const entries: AuditEntry[] = [];
      let before: string | undefined;
      do {
        const page = await client.audit({ ...query, before, limit: Math.min(limits.page, limit - entries.length) });
        entries.push(...page.entries);
        before = page.next ?? undefined;
      } while (before && entries.length < limit);
      const rows = entries.reverse().map(rowOf);
      const heading = ["TIME", "WHO", "THROUGH", "FROM", "ACTION", "WORKSPACE", "DETAIL"];
      output.list({ entries, more: before !== undefined }, heading, rows, "No entry matches.");
      if (before) output.note("There are earlier entries. Raise --limit to see them.");
    });
  return [audit];
}

function rowOf({
  at_ms,
  user_name,
  via,
  credential_id,
  address,
  action,
  workspace,
  detail,
  refused,
}: AuditEntry): string[] {
  const facts = Object.entries(detail).map(([name, value]) => `${name}=${value}`);
  return [
    `${new Date(at_ms).toISOString().slice(0, 19)}Z`,
    user_name ?? "-",
    (credential_id?.startsWith("key_") ? credential_id : via) ?? "-",
    address ?? "-",
    action,
    workspace?.name ?? "-",
    shorten([...(refused ? [`REFUSED ${refused}`] : []), ...facts].join(" "), 120),
  ];
}
