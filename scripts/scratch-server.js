import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

/** Runs the server of the build `dist` on `home` while `work` lasts, and then stops it with all its workspaces. */
export async function withServer(dist, home, work) {
  const { Coppice } = await import(pathToFileURL(join(dist, "sdk.mjs")));
  const inherited = Object.entries(process.env).filter(([name]) => !/^(COPPICE|REACHPAD)_/.test(name));
  const env = { ...Object.fromEntries(inherited), COPPICE_HOME: home };
  const program = join(dist, "coppice.js");
  const server = spawn(process.execPath, [program, "serve", "--json", "--port", "0"], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [said] = await Promise.race([once(createInterface(server.stdout), "line"), once(server, "close")]);
  const { url, detail = said } = JSON.parse(said) ?? {};
  if (!url) throw new Error(`The server did not start: ${detail}`);
  try {
    return await work({ url, env, program, as: (token) => new Coppice({ env, token, login: false }) });
  } finally {
    execFileSync(process.execPath, [program, "stop"], { env });
  }
}
