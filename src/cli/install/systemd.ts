import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ServerFile } from "../../contract/local-home.js";
import { runningServer } from "../../sdk/local.js";
import { Failure } from "../failure.js";
import type { Program } from "./copies.js";

const unit = "coppice.service";
export const unitFile = `/etc/systemd/system/${unit}`;
/** As the unit sets it. */
export const serviceEnv = { COPPICE_HOME: "/var/lib/coppice" };
const patienceMs = 120_000;

export function requireSystemd(): void {
  // What sd_booted(3) looks at.
  if (existsSync("/run/systemd/system")) return;
  throw new Failure(
    "systemd_required",
    "This machine does not run systemd, so it has no such service.",
    "Have your own service manager run `coppice serve` as root, and signal only that process to stop it.",
  );
}

function systemctl(...args: string[]): string {
  const { status, stdout, stderr, error } = spawnSync("systemctl", args, { encoding: "utf8" });
  if (status === 0) return stdout.trim();
  throw new Error(`systemctl ${args.join(" ")} failed: ${error?.message ?? stderr.trim()}`);
}

const property = (name: string) => systemctl("show", "--value", `--property=${name}`, unit);

/** The package's unit, running `program`. */
export function unitFor(programPath: string, program: Program): string {
  const quoted = program.map((path) => JSON.stringify(path).replaceAll("%", "%%"));
  const shipped = readFileSync(join(programPath, "../../deploy", unit), "utf8");
  return shipped.replace(/^ExecStart=.*/m, () => `ExecStart=${quoted.join(" ")} serve`);
}

/** @throws if the file is somebody's own work. */
export function installedUnit(): string | undefined {
  if (!existsSync(unitFile)) return undefined;
  const text = readFileSync(unitFile, "utf8");
  if (text.startsWith("# `coppice install`")) return text;
  throw new Failure(
    "foreign_unit",
    `${unitFile} is masked, or was not written by \`coppice install\`. It is left as it is.`,
    "Move it away, and run this again. Put your own settings in with `systemctl edit coppice`.",
  );
}

export function programOf(unitText: string): Program {
  const [, node = '""', script = '""'] = /^ExecStart=(".*") (".*") serve/m.exec(unitText) ?? [];
  return [node, script].map((word) => JSON.parse(word).replaceAll("%%", "%")) as Program;
}

export function writeUnit(text: string): void {
  writeFileSync(unitFile, text, { flush: true });
  systemctl("daemon-reload");
}

export function removeUnit(): void {
  systemctl("disable", "--now", unit);
  rmSync(unitFile);
  systemctl("daemon-reload");
}

export const enableService = () => systemctl("enable", unit);
export const stopService = () => systemctl("stop", unit);

/** Resolves once the service's own server listens. */
export async function startService(): Promise<ServerFile> {
  const since = `@${Math.floor(Date.now() / 1000)}`;
  if (property("ActiveState") === "failed") systemctl("reset-failed", unit);
  systemctl("start", unit);
  const pid = property("MainPID");
  for (const deadline = performance.now() + patienceMs; performance.now() < deadline; await sleep(100)) {
    const server = runningServer(serviceEnv);
    if (server && String(server.pid) === pid) return server;
    if (pid === "0" || property("MainPID") !== pid) break;
  }
  stopService();
  const journal = ["--unit", unit, "--since", since, "--lines=12", "--output=cat", "--quiet"];
  throw new Failure(
    "service_failed",
    `The service did not start. From \`journalctl -u coppice\`:\n${spawnSync("journalctl", journal).stdout ?? ""}`.trim(),
    `Mend that, and run this again. Its settings go in ${serviceEnv.COPPICE_HOME}/coppice.toml.`,
  );
}
