import { createReadStream } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { Refusal } from "../../contract/errors.js";
import { defaults } from "../../contract/limits.js";
import { type Environment, setting } from "../../contract/settings.js";
import type { Coppice } from "../../sdk/index.js";
import { runningServer } from "../../sdk/local.js";
import { Failure } from "../failure.js";
import { readConfig } from "./config-file.js";
import { readServers, type ServersRead } from "./read-servers.js";

/** The servers in a file, or for `-` on standard input, with the variables of this process. */
export async function readServersIn(file: string, env: Environment): Promise<ServersRead> {
  const variables = { userHome: homedir(), ...editorVariables(file), ...env };
  const endpoint = setting(env, "ENDPOINT")?.replace(/^(?!https?:)/i, "https://");
  const ownUrl = endpoint ?? runningServer(env)?.url ?? `http://${defaults.host}:${defaults.port}`;
  try {
    const text = await readConfig(file === "-" ? process.stdin : createReadStream(file));
    return readServers(text, { variables, ownUrls: [ownUrl] });
  } catch (error) {
    const detail = `Cannot import ${file === "-" ? "standard input" : file}. ${(error as Error).message}`;
    throw new Failure("invalid_config", detail, "Nothing was saved. Give an MCP client's config, in JSON or TOML.");
  }
}

/** An editor's workspace is the folder that has its `.vscode` or `.cursor`. */
function editorVariables(file: string): Environment {
  const folder = dirname(resolve(file));
  const workspaceFolder = dirname(folder);
  if (![".vscode", ".cursor"].includes(basename(folder)) || workspaceFolder === homedir()) return {};
  return { workspaceFolder, workspaceFolderBasename: basename(workspaceFolder) };
}

/** Saves each server that can be saved. The others move to `skipped`. */
export async function saveServers(read: ServersRead, client: Coppice, replace: boolean): Promise<ServersRead> {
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
      const hint = reason === "server_exists" && !replace ? " --replace overwrites a server of the same name." : "";
      result.skipped.push({ name, reason, detail: detail + hint });
    }
  }
  return result;
}
