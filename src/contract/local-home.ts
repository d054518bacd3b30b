import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Environment } from "./settings.js";

/** The files through which clients find the server on their own machine. */
export function localHome(env: Environment) {
  const dir = resolve(env.COPPICE_HOME || join(homedir(), ".coppice"));
  return {
    dir,
    serverFile: join(dir, "server.json"),
    /** The server holds it open for as long as it runs. */
    lock: join(dir, "server.lock"),
    ownerToken: join(dir, "owner.token"),
    login: join(dir, "login.json"),
    log: join(dir, "server.log"),
  };
}

export interface ServerFile {
  url: string;
  pid: number;
}

/** What to do on a system where the server cannot run. */
export const offLinuxRemedy =
  "With ssh access to a Linux machine that has Coppice, `coppice login ssh://HOST` is the whole set-up. " +
  "For a team's server, run `coppice login https://HOST`. A virtual machine or WSL 2 will do as that Linux machine.";

/** The packages that the server needs and the build cannot bundle. Clients run without them. */
export const nativeModules = ["koffi", "libsql"];

/** The exit status of `coppice serve` when another server has the home. */
export const alreadyServing = 3;
