// What has reached a user's machine. It is kept by content and for the account, so it holds for forks and after rewinds.

import type { PulledRequest } from "../../contract/code-summary.js";
import type { Db } from "../store/schema.js";

const idsInOneQuery = 1000;

export async function recordPulled(db: Db, account_id: string, { how, ids, undone }: PulledRequest): Promise<void> {
  if (ids.length === 0) return;
  const change = undone
    ? db
        .deleteFrom("pulled")
        .where((row) => row.and({ account_id, how }))
        .where("id", "in", ids)
    : db
        .insertInto("pulled")
        .values(ids.map((id) => ({ account_id, id, how })))
        .onConflict((conflict) => conflict.doNothing());
  await change.execute();
}

/** Those of these states and commits that were pulled. */
export async function pulledAmong(db: Db, accountId: string, ids: string[]): Promise<Set<string>> {
  const [left, found] = [[...new Set(ids)], new Set<string>()];
  const pulled = db.selectFrom("pulled").select("id").where("account_id", "=", accountId);
  while (left.length > 0)
    for (const { id } of await pulled.where("id", "in", left.splice(0, idsInOneQuery)).execute()) found.add(id);
  return found;
}
