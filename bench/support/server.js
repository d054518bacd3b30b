import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** The built program, on a home of its own. */
export async function startServer(settings = {}) {
  const { Coppice } = await import(new URL("../../dist/sdk.mjs", import.meta.url).href);
  const dir = mkdtempSync(join(tmpdir(), "coppice-bench-"));
  const home = join(dir, "home");
  const env = { COPPICE_HOME: home };
  const child = spawn(process.execPath, ["dist/coppice.js", "serve", "--json", "--port", "0"], {
    env: { ...process.env, ...settings, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = once(child, "exit");
  const [line] = await once(createInterface(child.stdout), "line");
  const { url, pid } = JSON.parse(line);
  if (!url) throw new Error(`The server did not start: ${line}`);
  const client = new Coppice({ env });
  return {
    dir,
    home,
    url,
    pid,
    client,
    token: readFileSync(join(home, "owner.token"), "utf8").trim(),
    async close() {
      await client.stopServer();
      await ended;
      // Overlayfs leaves directories that even their owner may not enter.
      execFileSync("sh", ["-c", 'rm -rf "$0" 2>/dev/null || { chmod -R u+rwX "$0"; rm -rf "$0"; }', dir]);
    },
  };
}

/** Runs a script in a workspace, and fails if it does: a quick failure must not count as speed. */
export async function sh(workspace, script) {
  const { exit_code, stdout, stderr } = await workspace.run(["sh", "-ec", script]);
  if (exit_code !== 0) throw new Error(`${script}: ${stderr}`);
  return stdout;
}
