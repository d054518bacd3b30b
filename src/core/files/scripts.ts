import { textEnd } from "../../contract/cut.js";
import { type Refusal, type RefusalCode, refusal } from "../../contract/errors.js";
import type { FileRequest } from "../../contract/file-messages.js";
import { fileLimits } from "../../contract/files.js";
import { noRoom } from "../failures.js";
import { missingProgram, needFunctions } from "../images/missing-programs.js";
import type { Errand, Place } from "../jobs/errands.js";

/** Gives every script `$path`, which is absolute, so that no program takes it for an option. */
const prelude = `${needFunctions}
case $GIVEN in
  '~' | '~/'*) path=$HOME\${GIVEN#?} ;;
  '$HOME' | '$HOME/'*) path=$HOME\${GIVEN#?????} ;;
  .) path=$PWD ;;
  /*) path=$GIVEN ;;
  *) path=$PWD/\${GIVEN#./} ;;
esac
refuse() { printf 'refused %s: %s\\n' "$1" "$2" >&2; exit 1; }
need_present() { [ -e "$1" ] || refuse "$1" "$(stat -L "$1" 2>&1 | sed -n '$s/.*: //p')"; }
need_directory() { need_present "$1"; [ -d "$1" ] || refuse "$1" 'Not a directory'; }
need_file() {
  need_present "$1"
  [ ! -d "$1" ] || refuse "$1" 'Is a directory'
  [ -f "$1" ] || refuse "$1" 'Not a regular file'
}
`;

/** How programs end a line of complaint, in the C locale. */
const causes = new Map<string, RefusalCode>([
  ["No space left on device", "workspace_disk_full"],
  ["Disk quota exceeded", "workspace_disk_full"],
  ["No such file or directory", "file_not_found"],
  ["Is a directory", "is_a_directory"],
  ["Not a directory", "not_a_directory"],
  ["Not a regular file", "not_a_regular_file"],
  ["Too many levels of symbolic links", "invalid_path"],
  ["File name too long", "invalid_path"],
  ["Permission denied", "file_not_permitted"],
  ["Operation not permitted", "file_not_permitted"],
  ["Read-only file system", "file_read_only"],
  ["Changed by something else during the edit", "file_changed"],
  ["Rewound or cleared during the write", "workspace_stopping"],
  ["Not a valid pattern", "invalid_pattern"],
  ["Not a valid archive", "invalid_archive"],
]);

type Variables = Record<string, string | number | boolean | undefined>;

/** Runs shell scripts on one path of a guest, and turns their failures into refusals. */
export class Scripts {
  constructor(
    private readonly place: Place,
    private readonly request: FileRequest,
  ) {}

  /** A variable that is false or undefined is empty. */
  start(script: string, variables: Variables = {}, timeoutMs?: number): Promise<Errand> {
    const given = Object.entries(variables).map(([name, value]) => [name, value === false ? "" : `${value ?? ""}`]);
    return this.place.run({
      argv: ["sh", "-ec", prelude + script],
      env: { ...Object.fromEntries(given), GIVEN: this.request.path, LC_ALL: "C" },
      defaultCwd: this.request.default_cwd,
      timeoutMs,
    });
  }

  /** What a script prints. One that prints more than `maxBytes` is ended there, and `isCut` is set. */
  async output(script: string, variables: Variables, maxBytes: number, timeoutMs: number = fileLimits.lookMs) {
    return this.finish(await this.start(script, variables, timeoutMs), maxBytes);
  }

  async finish(errand: Errand, maxBytes: number): Promise<{ data: Buffer; isCut: boolean; stderr: string }> {
    errand.stdin.end();
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of errand.stdout) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) break;
    }
    const isCut = size > maxBytes;
    if (isCut) errand.cancel();
    else await this.check(errand);
    const ended = isCut ? undefined : await errand.ended;
    return {
      data: Buffer.concat(chunks, Math.min(size, maxBytes)),
      isCut,
      stderr: ended?.truncated
        ? `The disk is full, and error messages were lost.\n${ended.stderr}`
        : (ended?.stderr ?? ""),
    };
  }

  /** Waits for a script's end. */
  async check(errand: Errand): Promise<void> {
    const outcome = await errand.ended;
    if (outcome.exit_code !== 0)
      throw noRoom(outcome) ?? missingProgram("Operations on files", outcome) ?? this.explain(outcome);
  }

  refuse(code: RefusalCode, cause: string, facts = {}): Refusal {
    return refusal(code, { detail: `${this.request.path}: ${cause}.`, ...facts });
  }

  private explain({ stderr, timed_out, ended_by, truncated, ...outcome }: Awaited<Errand["ended"]>): Refusal {
    if (outcome.refusal) return this.refuse(outcome.refusal.error as RefusalCode, `${outcome.refusal.detail}`);
    if (timed_out) return this.refuse("file_timeout", `not done after ${Math.round(outcome.duration_ms / 1000)} s`);
    if (ended_by === "pause") return this.refuse("workspace_stopping", "the workspace was paused meanwhile");
    // Complaints reach the server through a log, which loses some to a full disk: what is left may name another cause.
    // The pattern is how tar reports a write that the disk had room for only a part of.
    if ((truncated && !ended_by) || /: Wrote only \d+ of \d+ bytes$/m.test(stderr))
      return this.refuse("workspace_disk_full", "no space left on device");
    for (const [cause, code] of causes) {
      const end = stderr.indexOf(`: ${cause}\n`);
      if (end < 0) continue;
      const subject = /^refused (.*)/ms.exec(stderr.slice(0, end))?.[1] ?? this.request.path;
      return refusal(code, { detail: `${subject}: ${cause.toLowerCase()}.` });
    }
    return this.refuse(
      "file_operation_failed",
      textEnd(stderr.trim(), 1000) || `ended by ${outcome.signal ?? "a fault"}`,
    );
  }
}

/** The first `count` fields of a script's output, each ended by NUL, and the bytes after them. */
export function fieldsOf(data: Buffer, count: number): { fields: string[]; rest: Buffer } {
  const fields: string[] = [];
  let rest = data;
  while (fields.length < count) {
    const end = rest.indexOf(0);
    if (end < 0)
      throw refusal("file_operation_failed", { detail: "The workspace's own programs gave a garbled answer." });
    fields.push(rest.toString("utf8", 0, end));
    rest = rest.subarray(end + 1);
  }
  return { fields, rest };
}

/** Room for the paths and numbers that a script prints before its data. */
export const fieldBytes = 16_384;
