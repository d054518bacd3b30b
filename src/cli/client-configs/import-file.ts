import { createReadStream, existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { ConfigProblem } from "../../contract/jsonc.js";
import { defaults } from "../../contract/limits.js";
import { type Environment, setting } from "../../contract/settings.js";
import { readServers, type ServersRead } from "../../sdk/client-configs/read-servers.js";
import { parseJson, type Table } from "../../sdk/client-configs/syntax.js";
import { runningServer } from "../../sdk/local.js";
import { Failure } from "../failure.js";
import { clients } from "./clients.js";
import { readConfig } from "./config-file.js";

/** These hold nothing private, or are set for the sake of an import. */
const harmless = /^(HOME|userHome|workspaceFolder(Basename)?|COPPICE_INPUT_\w+)$/;

/**
 * Reads a file, or for `-` standard input. The result gives its servers, with those of this process's variables that
 * `mayUse` allows. A client's own config of this user's may use all, since the user wrote it.
 */
export async function openConfig(file: string, env: Environment) {
  const variables = { userHome: homedir(), ...editorVariables(file), ...env };
  const endpoint = setting(env, "ENDPOINT")?.replace(/^(?!https?:)/i, "https://");
  const ownUrl = endpoint ?? runningServer(env)?.url ?? `http://${defaults.host}:${defaults.port}`;
  const fail = (error: Error): never => {
    const detail = `Cannot import ${file === "-" ? "standard input" : file}. ${error.message}`;
    throw new Failure("invalid_config", detail, "Nothing was saved. Give an MCP client's config, in JSON or TOML.");
  };
  const text = await readConfig(file === "-" ? process.stdin : createReadStream(file)).catch(fail);
  const isOwn = ownConfigs(env).includes(resolve(file));
  return (mayUse: (name: string) => boolean): ServersRead => {
    try {
      return readServers(text, {
        variables,
        ownUrls: [ownUrl],
        mayUse: (name) => isOwn || harmless.test(name) || mayUse(name),
        settingsOf: (project) => claudeSettings(file, project, env),
      });
    } catch (error) {
      return fail(error as Error);
    }
  };
}

const ownConfigs = (env: Environment) =>
  [...Object.values(clients).map(({ file }) => file(env)), join(homedir(), ".gemini/settings.json")].map((file) =>
    resolve(file),
  );

/** Claude Code keeps what is turned off apart from its servers: in the user's settings, and in each project's. */
function claudeSettings(file: string, project: string | undefined, env: Environment): Table[] {
  if (![".mcp.json", ".claude.json"].includes(basename(file))) return [];
  const folder = project ?? dirname(resolve(file));
  return [
    join(env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "settings.json"),
    join(folder, ".claude/settings.json"),
    join(folder, ".claude/settings.local.json"),
  ]
    .filter((path) => existsSync(path) && statSync(path).isFile())
    .map((path) => {
      try {
        return parseJson(readFileSync(path, "utf8"));
      } catch (error) {
        throw new ConfigProblem(`${path} may turn tools off, and cannot be read. ${(error as Error).message}`);
      }
    });
}

/** An editor's workspace is the folder that has its `.vscode` or `.cursor`. */
function editorVariables(file: string): Environment {
  const folder = dirname(resolve(file));
  const workspaceFolder = dirname(folder);
  if (![".vscode", ".cursor"].includes(basename(folder)) || workspaceFolder === homedir()) return {};
  return { workspaceFolder, workspaceFolderBasename: basename(workspaceFolder) };
}
