import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { clientMarginMs, defaults } from "../../contract/limits.js";
import type { Environment } from "../../contract/settings.js";

/** How a client starts Coppice, and where it keeps that. */
export interface AgentClient {
  title: string;
  syntax: "json" | "toml";
  /** The config that holds for all of a user's projects. */
  file(env: Environment): string;
  /** Where its map of servers is. A file that has no other gets the last. */
  maps: string[][];
  launch(command: string, args: string[]): Record<string, unknown>;
  envField: string;
  /** For a new entry only. */
  extras?: Record<string, unknown>;
}

const stdio = {
  syntax: "json",
  launch: (command: string, args: string[]) => ({ type: "stdio", command, args }),
  envField: "env",
} as const;

const configHome = (env: Environment) => env.XDG_CONFIG_HOME || join(homedir(), ".config");

function vsCodeData(env: Environment): string {
  if (env.VSCODE_PORTABLE) return join(env.VSCODE_PORTABLE, "user-data");
  const byPlatform: Environment = { darwin: join(homedir(), "Library/Application Support"), win32: env.APPDATA };
  return join(env.VSCODE_APPDATA || byPlatform[process.platform] || configHome(env), "Code");
}

export const clients = {
  claude: {
    ...stdio,
    title: "Claude Code",
    file: (env) => join(env.CLAUDE_CONFIG_DIR || homedir(), ".claude.json"),
    maps: [["mcpServers"]],
  },
  codex: {
    title: "Codex",
    syntax: "toml",
    file: (env) => join(env.CODEX_HOME || join(homedir(), ".codex"), "config.toml"),
    maps: [["mcp_servers"]],
    launch: (command, args) => ({ command, args }),
    envField: "env",
    // Codex would give up on a build long before Coppice does.
    extras: { tool_timeout_sec: (defaults.execTimeoutMs + defaults.execGraceMs + clientMarginMs) / 1000 },
  },
  cursor: { ...stdio, title: "Cursor", file: () => join(homedir(), ".cursor/mcp.json"), maps: [["mcpServers"]] },
  vscode: { ...stdio, title: "VS Code", file: (env) => join(vsCodeData(env), "User/mcp.json"), maps: [["servers"]] },
  opencode: {
    title: "OpenCode",
    syntax: "json",
    file(env) {
      const json = join(env.OPENCODE_CONFIG_DIR || join(configHome(env), "opencode"), "opencode.json");
      return env.OPENCODE_CONFIG || (existsSync(`${json}c`) ? `${json}c` : json);
    },
    // OpenCode 2 reads both, and OpenCode 1 only the second.
    maps: [["mcp", "servers"], ["mcp"]],
    launch: (command, args) => ({ type: "local", command: [command, ...args] }),
    envField: "environment",
  },
} satisfies Record<string, AgentClient>;
