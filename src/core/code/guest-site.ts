import pLimit from "p-limit";
import { textEnd } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { GitFailed, saysDiskIsFull } from "../../sync/git.js";
import type { Site } from "../../sync/site.js";
import { noRoom } from "../failures.js";
import { missingProgram } from "../images/missing-programs.js";
import type { Errand, Place } from "../jobs/errands.js";

/** Git waits for ever on a FIFO that takes a file's place as it looks. Only those that go at a client's pace get long. */
const stepMs = 600_000;
const transferMs = 86_400_000;
const transfers = new Set(["index-pack", "pack-objects", "-p", "--binary"]);

/** A workspace as a site for sync. Git runs in the guest, so all that it says is the guest's word. */
export function guestSite(place: Place): Site {
  // Calls that overlap each start a helper, which takes longer than most of them do.
  const inTurn = pLimit(1);
  return {
    call: (name, args, input) => (input ? place.call(name, args, input) : inTurn(() => place.call(name, args))),
    async git(args, cwd, env) {
      const timeoutMs = args.some((word) => transfers.has(word)) ? transferMs : stepMs;
      const errand = await place.run({ argv: ["git", "-C", cwd, ...args], cwd: "/", env, timeoutMs });
      const ended = errand.ended.then(exitOf);
      ended.catch(() => {});
      return { ...errand, ended };
    },
  };
}

function exitOf(outcome: Awaited<Errand["ended"]>): { code: number; stderr: string } {
  const { exit_code, stderr, ended_by } = outcome;
  if (exit_code === 0) return { code: 0, stderr };
  if (ended_by === "pause") throw refusal("workspace_stopping", { detail: "The workspace was paused meanwhile." });
  if (outcome.timed_out) throw refusal("git_failed", { detail: "Git in the workspace did not end in time." });
  if (saysDiskIsFull(stderr)) throw refusal("workspace_disk_full", { detail: "The server's disk is full." });
  const cause = noRoom(outcome) ?? missingProgram("Push, pull and diff", outcome);
  if (cause) throw cause;
  return { code: exit_code ?? 128, stderr: stderr || "It ended without a word." };
}

/** What a guest's git or files have to say is the user's to mend, and no fault of the server's. */
export function explained(error: unknown): unknown {
  const { syscall, message } = error as NodeJS.ErrnoException;
  return error instanceof GitFailed || syscall
    ? refusal("git_failed", { detail: textEnd(message, 2000) }, { cause: error })
    : error;
}
