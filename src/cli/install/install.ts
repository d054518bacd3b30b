import { spawnSync } from "node:child_process";
import { shellWords } from "../../contract/wording.js";
import { Coppice } from "../../sdk/coppice.js";
import { runningServer } from "../../sdk/local.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import { stopServer } from "../stop-server.js";
import { type Caller, callerOf } from "./caller.js";
import { type Program, removeCopies, stageCopies } from "./copies.js";
import * as systemd from "./systemd.js";

const { serviceEnv } = systemd;
const home = serviceEnv.COPPICE_HOME;

/** Sets the service up, or brings it up to this version, and logs the caller in. */
export async function install({ env, programPath }: Context) {
  requireRootAndSystemd(programPath, "install");
  const caller = callerOf(env);
  const before = systemd.installedUnit();
  const own = runningServer(caller.env);
  if (own && !runningServer(serviceEnv)) {
    throw new Failure(
      "server_running",
      `${caller.name} has a server of their own at ${own.url}, whose place the service would take.`,
      `Run \`coppice stop\` as ${caller.name}, and then this again. Its workspaces stay in ${caller.env.COPPICE_HOME}.`,
    );
  }

  process.umask(0o022);
  const copies = stageCopies(programPath);
  const unit = systemd.unitFor(programPath, copies.installed);
  const changed = copies.differs || unit !== before;
  try {
    tryOut(copies.staged);
    if (changed) {
      if (before) systemd.stopService();
      copies.adopt();
      systemd.writeUnit(unit);
    }
  } finally {
    copies.discard();
  }
  const { url } = await systemd.startService();
  systemd.enableService();
  const warning = await logIn(caller, copies.installed, url);
  return { url, home, unit: systemd.unitFile, changed, user: caller.name, logged_in: !warning, warning };
}

/** Pauses every workspace, and removes all that `install` made except the home. */
export async function uninstall(context: Context) {
  requireRootAndSystemd(context.programPath, "uninstall");
  const caller = callerOf(context.env);
  const unit = systemd.installedUnit();
  if (!unit) return { removed: false, home, paused: 0, logged_out: false };

  // Only a server can revoke the login. One that cannot start is still removed, unless it has left workspaces running.
  const server = await systemd.startService().catch(() => undefined);
  const isLoggedIn = server !== undefined && caller.loginUrl() === server.url;
  const logged_out = isLoggedIn && !caller.run(systemd.programOf(unit), ["logout"]);
  const { paused } = await stopServer({ ...context, env: serviceEnv, startServer: systemd.startService });
  systemd.removeUnit();
  removeCopies();
  return { removed: true, home, paused, logged_out };
}

function requireRootAndSystemd(programPath: string, command: string): void {
  systemd.requireSystemd();
  if (process.geteuid?.() === 0) return;
  // In full, since sudo's PATH has no Node or package that lies in a home.
  const line = shellWords(["sudo", process.execPath, programPath, command]);
  throw new Failure("root_required", "This needs root.", `Run: ${line}`);
}

/** Finds a missing program, a missing native module or a bad setting while the service is still as it was. */
function tryOut([node, script]: Program): void {
  const { status, stderr, error } = spawnSync(node, [script, "serve", "--check"], {
    env: serviceEnv,
    encoding: "utf8",
  });
  if (status !== 0) throw error ?? new Error(stderr.replace(/^coppice: /, "").trim());
}

/** Resolves to a warning if the caller is not logged in. A new login would revoke the keys made with the old one. */
async function logIn(caller: Caller, program: Program, url: string): Promise<string | undefined> {
  const present = caller.loginUrl();
  if (present && present !== url) {
    return `${caller.name} stays logged in to ${present}. To use the service, run \`coppice logout\`, and then this again.`;
  }
  if (present && !caller.run(program, ["login"])) return undefined;
  const { code } = await new Coppice({ env: serviceEnv, login: false }).pairingCode();
  const complaint = caller.run(program, ["login", url], code);
  return complaint && `${caller.name} could not be logged in: ${complaint}`;
}
