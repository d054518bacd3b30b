import type { Subcommand } from "./command.js";
import { auditCommands } from "./commands/audit.js";
import { backupCommands } from "./commands/backups.js";
import { codeCommands } from "./commands/code.js";
import { completionCommands } from "./commands/completion.js";
import { connectCommands } from "./commands/connect.js";
import { connectorCommands } from "./commands/connectors.js";
import { exportCommands } from "./commands/exports.js";
import { fileCommands } from "./commands/files.js";
import { forwardCommands } from "./commands/forward.js";
import { fsckCommands } from "./commands/fsck.js";
import { gatewayCommands } from "./commands/gateway.js";
import { historyCommands } from "./commands/history.js";
import { housekeepingCommands } from "./commands/housekeeping.js";
import { imageCommands } from "./commands/images.js";
import { installCommands } from "./commands/install.js";
import { jobCommands } from "./commands/jobs.js";
import { keyCommands } from "./commands/keys.js";
import { linkCommands } from "./commands/links.js";
import { loginCommands } from "./commands/login.js";
import { mcpCommands } from "./commands/mcp.js";
import { networkCommands } from "./commands/network.js";
import { nodeCommands } from "./commands/nodes.js";
import { planCommands } from "./commands/plans.js";
import { runCommands } from "./commands/run.js";
import { secretCommands } from "./commands/secrets.js";
import { serverCommands } from "./commands/server.js";
import { externalServerCommands } from "./commands/servers.js";
import { serviceCommands } from "./commands/services.js";
import { setupCommands } from "./commands/setup.js";
import { shellCommands } from "./commands/shell.js";
import { statusCommands } from "./commands/status.js";
import { templateCommands } from "./commands/templates.js";
import { userCommands } from "./commands/users.js";
import { workspaceCommands } from "./commands/workspaces.js";
import type { Context } from "./context.js";

export type Family = (context: Context) => Subcommand[];

/** Each heading of the help, with the families under it. */
export const headings: Record<string, Family[]> = {
  "Workspaces:": [workspaceCommands, statusCommands, housekeepingCommands, exportCommands],
  "Images and templates:": [imageCommands, templateCommands, setupCommands],
  "Jobs:": [runCommands, jobCommands, serviceCommands, shellCommands],
  "Snapshots:": [historyCommands],
  "Code and files:": [codeCommands, fileCommands],
  "Links:": [linkCommands, forwardCommands],
  "Secrets and the network:": [secretCommands, networkCommands],
  "Agents:": [connectCommands, mcpCommands, externalServerCommands, gatewayCommands, connectorCommands],
  "Teams:": [loginCommands, userCommands, keyCommands, planCommands, auditCommands],
  "Server:": [serverCommands, nodeCommands, fsckCommands, backupCommands, installCommands],
  "Help:": [completionCommands],
};
