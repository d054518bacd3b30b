import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Coppice } from "../../src/sdk/index.js";

/** A client of the server that acts with this token. */
export const clientWith = (server, token) => new Coppice({ endpoint: server.url, token });

/** A new account, with a client and the variables that make the CLI act as it. */
export async function addUser(server, name, options = {}) {
  const user = await server.client.users.add(name, options);
  return { ...user, client: clientWith(server, user.credential), env: { COPPICE_OPERATOR_TOKEN: user.credential } };
}

/** Every byte of the server's database and its journal, and all that it has logged. */
export function allKeptBy({ home, log }) {
  const files = readdirSync(home).filter((name) => name.startsWith("coppice.db"));
  return files.map((name) => readFileSync(join(home, name), "latin1")).join("") + log;
}
