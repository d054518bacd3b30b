import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { programOf } from "../../contract/hidden-values.js";
import { findProgram, findPrograms } from "../../sandbox/programs.js";
import type { Config } from "./config.js";

const inherited = /^(HOME|LANG|LOGNAME|PATH|SHELL|TMPDIR|TZ|USER|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$/;
/** Not the home, which holds credentials, nor /tmp, where anyone can plant a node_modules for npx to find. */
const cwd = "/";
const terminateAfterMs = 250;
const killAfterMs = 750;
/** A process that hangs in the kernel, as on a dead NFS mount, outlasts SIGKILL. */
const giveUpAfterMs = 30_000;
/** The children that are unshare, with a namespace below them. */
const confined = new WeakSet<object>();

/**
 * Starts a stdio server in a PID namespace of its own. When the command ends, or Coppice does in any way, the kernel
 * kills all that is left in there, daemons included.
 */
export function startChild(config: Config, serverEnv: NodeJS.ProcessEnv): ChildProcessWithoutNullStreams {
  const minimal = Object.entries(serverEnv).filter(([name]) => inherited.test(name));
  const env = { ...Object.fromEntries(minimal), ...config.env };
  const command = config.command as string;
  const program = findProgram(command.includes("/") ? resolve(cwd, command) : command, env.PATH);
  if (!program) {
    const remedy = /\s/.test(command) ? "Give its arguments in args" : "Install it there, or give its absolute path";
    throw new Error(
      `command \`${programOf(command)}\` was not found on the server's machine, or is not executable. ${remedy}`,
    );
  }
  // A fleet's replica may make no namespace, and its container ends with it.
  if (serverEnv.COPPICE_FLEET) return spawn(program, config.args, { cwd, env, detached: true });
  const { unshare, init } = findPrograms(serverEnv);
  const namespaces = [unshare, ...ownUser(), "--pid", "--fork", "--kill-child", "--mount-proc", "--"];
  const args = ["--pdeathsig", "KILL", ...namespaces, init, "--", program, ...config.args];
  const child = spawn(findProgram("setpriv", "") as string, args, { cwd, env, detached: true });
  confined.add(child);
  return child;
}

/** A normal user's Coppice is root in the keeper's namespace. Its child is that user again, with no power over guests. */
function ownUser(): string[] {
  const [uid, gid] = ["uid_map", "gid_map"].map(
    (map) => /^\s*0\s+(\d+)\s+1$/m.exec(readFileSync(`/proc/self/${map}`, "utf8"))?.[1],
  );
  return uid && gid ? [`--map-user=${uid}`, `--map-group=${gid}`] : [];
}

/**
 * Closes its input, then asks, then kills, as MCP has it. The signals go to the namespace's init, which passes SIGTERM
 * on, and not to unshare. The kernel lets init end only after every other process in there, and unshare waits for
 * init, so the child's exit means that nothing is left.
 */
export function stopChild(child: ChildProcessWithoutNullStreams): void {
  const signalAfter = (ms: number, signal: NodeJS.Signals, to: "init" | "group") =>
    setTimeout(() => {
      if (!child.pid || child.exitCode !== null || child.signalCode !== null) return;
      const init = to === "init" && confined.has(child) ? childOf(child.pid) : undefined;
      try {
        process.kill(init ?? -child.pid, signal);
      } catch {
        // It has just ended.
      }
    }, ms).unref();
  child.stdin.end();
  signalAfter(terminateAfterMs, "SIGTERM", "init");
  signalAfter(killAfterMs, "SIGKILL", "init");
  signalAfter(giveUpAfterMs, "SIGKILL", "group");
}

/** Undefined before unshare has forked, and after its child has ended. */
function childOf(pid: number): number | undefined {
  try {
    return Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"), 10) || undefined;
  } catch {
    return undefined;
  }
}
