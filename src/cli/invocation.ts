import { accessSync, constants, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { localHome } from "../contract/local-home.js";
import type { Environment } from "../contract/settings.js";
import { shellWords } from "../contract/wording.js";

/** The lines that a person pastes into another shell to reach the server on `home`. */
export function invocations(env: Environment, programPath: string, home: string) {
  const program = [process.execPath, programPath];
  const ownHome = home !== localHome({}).dir;
  const homeFlag = ownHome ? ["-e", `COPPICE_HOME=${home}`] : [];
  const installed = findProgram("coppice", env);
  return {
    // Claude Code's -e takes every word up to the next option or `--`, so the name goes before it.
    claudeCode: shellWords(["claude", "mcp", "add", "coppice", ...homeFlag, "--", ...program, "mcp"]),
    /** What makes `coppice` mean this program and this server. Empty when it already does. */
    shellSetup: [
      ...(installed === programPath ? [] : [`alias coppice=${shellWords([shellWords(program)])}`]),
      ...(ownHome ? [`export COPPICE_HOME=${shellWords([home])}`] : []),
    ],
  };
}

/** The real path of a program on the user's PATH. */
export function findProgram(name: string, env: Environment): string | undefined {
  // npm and npx put these on PATH only for as long as they run.
  const lasting = (env.PATH ?? "").split(delimiter).filter((dir) => dir && !dir.endsWith(join("node_modules", ".bin")));
  for (const dir of lasting) {
    try {
      accessSync(join(dir, name), constants.X_OK);
      return realpathSync(join(dir, name));
    } catch {}
  }
  return undefined;
}
