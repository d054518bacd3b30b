import { closeSync, fstatSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { alreadyServing, localHome, type ServerFile } from "../contract/local-home.js";
import type { Environment } from "../contract/settings.js";
import { ConnectionError } from "../sdk/errors.js";
import { runningServer } from "../sdk/local.js";

const patienceMs = 60_000;
const pollMs = 10;
const rivalMs = 2000;

/** Starts a server that outlives this process, and resolves once one listens on the home, whoever started it. */
export async function startInBackground(env: Environment, programPath: string): Promise<ServerFile> {
  const { log } = localHome(env);
  const deadline = performance.now() + patienceMs;
  let attempt = await spawnServer(env, programPath);
  for (;;) {
    const server = runningServer(env);
    if (server) return server;

    const { ended, logFrom } = attempt;
    const failed = (what: string) =>
      new ConnectionError(`The server ${what}. The end of ${log}:\n${endOfLog(log, logFrom)}`);
    if (ended && ended.status !== alreadyServing) throw failed(`did not start (${ended.how})`);
    if (performance.now() > deadline) throw failed(`was not ready within ${patienceMs / 1000} s`);
    // The server that has the home is most often one that is starting, but it may be on its way out.
    if (ended && performance.now() > ended.at + rivalMs) attempt = await spawnServer(env, programPath);
    await sleep(pollMs);
  }
}

interface Attempt {
  logFrom: number;
  ended?: { status: number | null; how: string; at: number };
}

async function spawnServer(env: Environment, programPath: string): Promise<Attempt> {
  const { spawn } = await import("node:child_process");
  const home = localHome(env);
  const log = openLog(home);
  try {
    const attempt: Attempt = { logFrom: fstatSync(log).size };
    const end = (status: number | null, how: string) => {
      attempt.ended = { status, how, at: performance.now() };
    };
    spawn(process.execPath, [programPath, "serve", "--fallback-port"], {
      // Anywhere else, the server would hold on to the directory that the user happened to be in.
      cwd: "/",
      env: { ...env, ...absolutePaths(env), COPPICE_HOME: home.dir },
      detached: true,
      stdio: ["ignore", log, log],
    })
      .on("error", (error) => end(null, error.message))
      .on("exit", (status, signal) => end(status, signal ?? `exit code ${status}`))
      .unref();
    return attempt;
  } finally {
    closeSync(log);
  }
}

function absolutePaths(env: Environment): Environment {
  const names = ["COPPICE_CONFIG", "COPPICE_TLS_CERT_FILE", "COPPICE_TLS_KEY_FILE"];
  return Object.fromEntries(
    names.map((name) => [name, env[name]?.trim().replace(/^[^~/].*/, (path) => resolve(path))]),
  );
}

function openLog({ dir, log }: { dir: string; log: string }): number {
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    return openSync(log, "a", 0o600);
  } catch (cause) {
    throw new ConnectionError(
      `The server cannot use ${dir} as its home (${(cause as Error).message}). Set COPPICE_HOME to a directory of yours.`,
      { cause },
    );
  }
}

function endOfLog(log: string, from: number): string {
  return readFileSync(log).subarray(from).toString().trimEnd().split("\n").slice(-20).join("\n") || "(nothing)";
}
