import { existsSync, readFileSync, rmSync } from "node:fs";

/** Each is a moment at which the files and the rows are out of step. `npm run stress` kills the server at every one. */
export const crashPoints = [
  "lease-taken",
  "guest-mounted",
  "guest-started",
  "job-recorded",
  "job-ended",
  "guest-warned",
  "guest-stopped",
  "draft-cleaned",
  "draft-sealed",
  "lease-ended",
  "fork-sealed",
  "lease-renewed",
  "guest-frozen",
  "layer-filled",
  "draft-copied",
  "fork-snapshotted",
  "rewind-saved",
  "chain-merged",
  "history-merged",
  "import-unpacked",
  "rows-deleting",
  "rows-deleted",
  "layer-doomed",
  "image-kept",
  "code-handed-over",
  "template-snapshotted",
  "template-replacing",
  "template-removed",
] as const;

let trigger: string | undefined;

/** For tests: the server kills itself at the point that this file names, and deletes the file to say so. */
export function armCrashPoints(file: string | undefined): void {
  trigger = file;
}

export function crashPoint(name: (typeof crashPoints)[number]): void {
  if (!trigger || !existsSync(trigger) || readFileSync(trigger, "utf8") !== name) return;
  rmSync(trigger);
  process.kill(process.pid, "SIGKILL");
}
