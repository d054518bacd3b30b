import { Refusal, refusal } from "../../contract/errors.js";
import type { TerminalSize } from "../../contract/gateway.js";
import type { Outcome } from "../../contract/jobs.js";
import { limits } from "../../contract/limits.js";
import type { Processes, Terminal } from "../../sandbox/machine.js";
import type { WorkspaceRow } from "../store/schema.js";
import type { Jobs } from "./jobs.js";

/** How a terminal shows among jobs. */
export const terminalArgv = ["terminal"];

const shell = {
  argv: ["sh", "-c", "command -v bash >/dev/null && exec bash -l; exec sh -l"],
  env: { TERM: "xterm-256color", COLORTERM: "truecolor" },
  timeoutMs: limits.timeoutMs,
  shownAs: terminalArgv,
};

/** How long a shell gets to end by itself after a hang-up. */
const hangUpGraceMs = 3000;

/** A shell on a terminal. It is a job like any other, except that it ends when its terminal is closed. */
export async function openTerminal(
  jobs: Jobs,
  processes: Processes,
  workspace: WorkspaceRow,
  size: TerminalSize,
  env: Record<string, string> = {},
): Promise<{ id: string; guest: string; terminal: Terminal; ended: Promise<Outcome> }> {
  let guest = "";
  let opened: Terminal | undefined;
  const job = await jobs.start(
    workspace,
    { ...shell, env: { ...shell.env, ...env } },
    {
      launch(spec) {
        guest = spec.guest;
        opened = processes.startOnTerminal(spec, size);
      },
    },
  );
  await jobs.launched(job.id);
  const refused = !opened && (await jobs.outcome(job.id)).refusal;
  if (!opened) throw refused ? new Refusal(503, refused) : refusal("workspace_unavailable");
  const ended = jobs.outcome(job.id);
  opened.once("close", () => {
    const timer = setTimeout(() => jobs.cancel(job).catch(() => {}), hangUpGraceMs);
    void ended.then(() => clearTimeout(timer));
  });
  return { id: job.id, guest, terminal: opened, ended };
}
