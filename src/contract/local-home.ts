import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Environment } from "./settings.js";

/** The files through which clients find the server on their own machine. */
export function localHome(env: Environment) {
  const dir = resolve(env.COPPICE_HOME || join(homedir(), ".coppice"));
  return {
    dir,
    serverFile: join(dir, "server.json"),
    ownerToken: join(dir, "owner.token"),
    log: join(dir, "server.log"),
  };
}

export interface ServerFile {
  url: string;
  pid: number;
}

/** The exit status of `coppice serve` when another server has the home. */
export const alreadyServing = 3;
