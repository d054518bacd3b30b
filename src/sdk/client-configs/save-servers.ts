import { Refusal } from "../../contract/errors.js";
import type { Client } from "../client.js";
import type { ServersRead } from "./read-servers.js";

/** Saves each server that can be saved. The others move to `skipped`. */
export async function saveServers(read: ServersRead, client: Client, replace: boolean): Promise<ServersRead> {
  const result: ServersRead = { servers: [], skipped: [...read.skipped], notes: [] };
  for (const config of read.servers) {
    const { name } = config;
    try {
      await client.servers.add(config, { replace });
      result.servers.push(config);
      result.notes.push(...read.notes.filter((note) => note.name === name));
    } catch (error) {
      const { error: reason, detail = (error as Error).message } =
        error instanceof Refusal ? error.body : { error: "failed" };
      const isAboutEntry = ["server_exists", "invalid_server", "body_too_large"].includes(reason);
      // Once a server is saved, the result must say so, whatever goes wrong next.
      if (!isAboutEntry && !result.servers.length) throw error;
      result.skipped.push({ name, reason, detail });
    }
  }
  return result;
}
