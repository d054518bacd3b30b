import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { allRowsIn } from "./databases.js";

/** Every byte of the files at the top of the server's home, its rows if they are in Postgres, and its log. */
export async function storedBy({ home, env, log }) {
  const files = readdirSync(home, { withFileTypes: true }).filter((entry) => entry.isFile());
  const rows = env.COPPICE_DATABASE_URL ? await allRowsIn(env.COPPICE_DATABASE_URL) : "";
  return files.map(({ name }) => readFileSync(join(home, name), "latin1")).join() + rows + log;
}
