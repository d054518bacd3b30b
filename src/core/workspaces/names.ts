import { randomInt } from "node:crypto";
import { refusal } from "../../contract/errors.js";
import { limits } from "../../contract/limits.js";
import { randomText } from "../ids.js";
import type { Db } from "../store/schema.js";

const trees = "alder ash aspen beech birch cedar elder elm hazel holly larch lime maple oak rowan willow yew".split(
  " ",
);

export const madeUpName = () => `${trees[randomInt(trees.length)]}-${randomText(6)}`;

export async function requireFreeName(db: Db, accountId: string, name: string): Promise<void> {
  const holder = await db
    .selectFrom("workspaces")
    .select("id")
    .where((row) => row.and({ account_id: accountId, name }))
    .where("archived_at_ms", "is", null)
    .executeTakeFirst();
  if (holder) throw refusal("name_taken", { detail: `A workspace is called "${name}" already.` });
}

/** STEM-1, STEM-2 and so on, after the highest number that the account has used, in archived workspaces too. */
export async function numberedNames(db: Db, accountId: string, wholeStem: string, count: number): Promise<string[]> {
  const longestNumber = 6;
  const stem = wholeStem.slice(0, limits.nameLength - 1 - longestNumber);
  const rows = await db
    .selectFrom("workspaces")
    .select("name")
    .where("account_id", "=", accountId)
    .where((row) => row.between("name", `${stem}-0`, `${stem}-:`))
    .execute();
  const taken = new Set(rows.map(({ name }) => name.slice(stem.length + 1)));
  // A longer number is someone's own name, such as app-20260101, and no reason to count on from there.
  let number = [...taken].filter((end) => /^\d{1,5}$/.test(end)).reduce((most, end) => Math.max(most, Number(end)), 0);
  const names: string[] = [];
  while (names.length < count) if (!taken.has(String(++number))) names.push(`${stem}-${number}`);
  return names;
}
