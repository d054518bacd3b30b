import { spawnSync } from "node:child_process";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../contract/settings.js";
import { Failure } from "../failure.js";
import { previousLogin } from "../login/log-out.js";
import type { Program } from "./copies.js";

export type Caller = ReturnType<typeof callerOf>;

/** The person behind sudo, or else root. */
export function callerOf({ SUDO_USER }: Environment) {
  const { username, uid, gid, homedir } = SUDO_USER ? lookUp(SUDO_USER) : userInfo();
  const env = { HOME: homedir, COPPICE_HOME: join(homedir, ".coppice") };
  return {
    name: username,
    env,
    /** The server that they are logged in to. */
    loginUrl() {
      const login = previousLogin(env);
      return typeof login === "object" ? login.url : undefined;
    },
    /** Runs Coppice with their ids, so that root writes nothing in their home. Gives the complaint, if it fails. */
    run([node, script]: Program, args: string[], input = ""): string | undefined {
      const ended = spawnSync(node, [script, ...args], { uid, gid, env, cwd: "/", input, encoding: "utf8" });
      return ended.status === 0 ? undefined : (ended.error?.message ?? ended.stderr.replace(/^coppice: /, "").trim());
    },
  };
}

function lookUp(name: string) {
  const { stdout } = spawnSync("getent", ["passwd", "--", name], { encoding: "utf8" });
  const [username = "", , uid, gid, , homedir] = (stdout ?? "").split(":");
  if (homedir) return { username, uid: Number(uid), gid: Number(gid), homedir };
  throw new Failure("invalid_usage", `SUDO_USER is "${name}", and this machine has no such user.`, "Unset it.");
}
