import { createReadStream } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { defaults } from "../../contract/limits.js";
import { type Environment, setting } from "../../contract/settings.js";
import { readServers, type ServersRead } from "../../sdk/client-configs/read-servers.js";
import { runningServer } from "../../sdk/local.js";
import { Failure } from "../failure.js";
import { readConfig } from "./config-file.js";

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
