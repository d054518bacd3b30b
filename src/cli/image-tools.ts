import { spawnSync } from "node:child_process";
import { Refusal } from "../contract/errors.js";
import { isLoopback, setting } from "../contract/settings.js";
import { shellWords } from "../contract/wording.js";
import { savedLogin } from "../sdk/login/saved.js";
import { SetupFailed } from "../sdk/setup.js";
import type { Context } from "./context.js";
import { Failure } from "./failure.js";
import { findProgram } from "./invocation.js";
import { agrees } from "./prompt.js";

const tools = ["skopeo", "umoci"];
const installers = {
  "apt-get": [["update"], ["install", "-y", "--no-install-recommends", ...tools]],
  dnf: [["install", "-y", ...tools]],
  pacman: [["-S", "--needed", "--noconfirm", ...tools]],
  zypper: [["--non-interactive", "install", "--no-recommends", ...tools]],
};

/** Installs skopeo and umoci on this machine, with its package manager. Unless `yes`, it asks first. */
export async function installTools({ env }: Context, yes: boolean): Promise<void> {
  const [installer, steps] = Object.entries(installers).find(([name]) => findProgram(name, env)) ?? [];
  const fail = (detail: string, remedy: string) => new Failure("image_tools_missing", detail, remedy);
  if (!installer || !steps)
    throw fail("No known package manager is on PATH.", "Install skopeo and umoci in /usr/local/bin.");
  const commands = steps.map((args) => [...(process.getuid?.() === 0 ? [] : ["sudo"]), installer, ...args]);
  const line = commands.map(shellWords).join("; ");
  if (!yes && !(await agrees(`Images need skopeo and umoci. This installs them:\n\n  ${line}\n\nRun it now?`, "yes")))
    throw fail(
      "Images need skopeo and umoci, and nothing was installed.",
      `Run this, or add --yes to \`coppice image install-tools\`: ${line}`,
    );
  // One broken source fails the refresh, yet the others may have all that is needed.
  const statuses = commands.map(
    ([program = "", ...args]) => spawnSync(program, args, { env, stdio: ["inherit", 2, 2] }).status,
  );
  if (statuses.at(-1) !== 0)
    throw fail(`${installer} failed; its message is above.`, `Once that is mended, run: ${line}`);
}

/** Where a person at a terminal uses this machine's server, offers what it lacks for images, and then tries again. */
export async function offeringTools<Result>(context: Context, work: () => Promise<Result>): Promise<Result> {
  const { env, output, client } = context;
  try {
    return await work();
  } catch (error) {
    const isOffered =
      error instanceof Refusal && error.code === "image_tools_missing" && process.stdin.isTTY && !output.json;
    const login = savedLogin(env);
    const isHere = !setting(env, "ENDPOINT") && (!login || (!login.tunnel && isLoopback(new URL(login.url).hostname)));
    if (!isOffered || !isHere) throw error;
    await installTools(context, false).catch((failure) =>
      Promise.reject(error instanceof SetupFailed ? error : failure),
    );
    // It was made a moment ago, and holds only a copy of the code.
    if (error instanceof SetupFailed) await client.workspace(error.workspace.name).delete();
    return work();
  }
}
