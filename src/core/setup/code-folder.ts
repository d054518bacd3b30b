// What a set-up does with the workspace's $HOME/work, each as an errand.
import { textEnd, textStart } from "../../contract/cut.js";
import { usualPlaces } from "../../contract/devcontainer-places.js";
import { refusal } from "../../contract/errors.js";
import { imageLimits } from "../../contract/image-refusals.js";
import { missingProgram } from "../images/missing-programs.js";
import type { ErrandSpec, Place } from "../jobs/errands.js";

const mostOutput = 2 * imageLimits.devcontainerBytes;

/** Runs a script to its end. Of its output, only the start is kept. */
export async function runScript(place: Place, script: string, spec: Omit<ErrandSpec, "argv"> = {}) {
  const errand = await place.run({ argv: ["sh", "-ec", script], cwd: "/", timeoutMs: imageLimits.stepMs, ...spec });
  errand.stdin.end();
  let output = Buffer.alloc(0);
  for await (const chunk of errand.stdout) {
    if (output.length < mostOutput) output = Buffer.concat([output, chunk]);
    else errand.cancel();
  }
  return { ...(await errand.ended), output };
}

/** Where the code was moved to, for a set-up that was cut short before the workspace was on its image. */
const movedTo = "/var/lib/coppice/moved-to";

const survey = `
if [ -z "\${COPPICE_PATH-}" ] && [ ! -e "$HOME/work" ] && [ -f ${movedTo} ]; then
  mv -T "$(cat ${movedTo})/work" "$HOME/work"; rm ${movedTo}; chown -hR 0:0 "$HOME/work" /var/lib/coppice
fi
cd "$HOME/work" 2>/dev/null || exit 0
if [ -z "$FILE" ]; then
  for place in ${usualPlaces.join(" ")}; do [ -n "$FILE" ] || [ ! -f $place ] || FILE=$place; done
  set -- .devcontainer/*/devcontainer.json
  [ -n "$FILE" ] || [ $# -gt 1 ] || [ ! -f "$1" ] || FILE=$1
  [ -n "$FILE" ] || { [ $# -eq 1 ] || printf '\\0%s\\0' "$*"; exit 0; }
fi
[ -f "./$FILE" ] || exit 0
printf '%s\\0\\0%s\\0%s\\0' "$FILE" "$(git rev-parse -q --verify HEAD 2>/dev/null || :)" "$PATH"
head -c ${imageLimits.devcontainerBytes + 1} "./$FILE"`;

/** `several` names the files that there are to choose from, where none was taken for that reason. */
export async function findDevcontainer(place: Place, wanted: string | undefined) {
  const ended = await runScript(place, survey, { env: { FILE: wanted ?? "" } });
  const { output, exit_code, stderr } = ended;
  if (exit_code !== 0) {
    const detail = `The dev container's file cannot be read: ${textEnd(stderr.trim(), 500)}`;
    throw missingProgram("Dev containers", ended) ?? refusal("setup_failed", { detail });
  }
  const fields = output.toString("latin1").split("\0", 4);
  const [file = "", several = "", commit = "", path = ""] = fields.map((text) =>
    Buffer.from(text, "latin1").toString(),
  );
  if (wanted && !file) throw refusal("invalid_devcontainer", { detail: `The code has no file ${wanted}.` });
  const bytes = output.subarray(fields.join("\0").length + 1);
  return { file: textStart(file, 500), several: textStart(several, 1000), commit: commit.slice(0, 64), path, bytes };
}

/** Where `create --repo` leaves word of what it could not bring. */
export const cloneNote = ".git/coppice-note";

/** It is said once. */
export async function cloneNotes(place: Place): Promise<string[]> {
  const { output } = await runScript(place, `cd "$HOME/work"; head -c 1000 ${cloneNote}; rm ${cloneNote}`);
  return output.length > 0
    ? [
        output
          .toString()
          .replace(/\p{Cc}+/gu, " ")
          .trim(),
      ]
    : [];
}

const handOver = `
store=/var/lib/coppice
[ -d "$HOME/work" ] || exit 0
[ "$TO" = "$HOME" ] || { mkdir -p "$TO" $store; echo "$TO" >${movedTo}; mv -T "$HOME/work" "$TO/work"; }
[ "$TO_OWNER" != 0:0 ] || exit 0
mkdir -p $store
[ "$TO" = / ] || chown "$TO_OWNER" "$TO"
chown -hR "$TO_OWNER" "$TO/work" $store`;

/** On the host image: moves the code to where another image's user will look for it. */
export async function handCodeTo(place: Place, home: string, owner: string): Promise<void> {
  const { exit_code, stderr } = await runScript(place, handOver, { env: { TO: home, TO_OWNER: owner } });
  if (exit_code === 0) return;
  const detail = `The code cannot be put in ${home}/work for the image's user: ${textEnd(stderr.trim(), 500)}`;
  throw refusal("setup_failed", { detail, remedy: "Create the workspace again, with `--user root`." });
}

const link = `
[ ! "$AT" -ef "$HOME/work" ] || exit 0
[ ! -d "$AT" ] || rmdir "$AT"
mkdir -p "\${AT%/*}/"
ln -s "$HOME/work" "$AT"`;

/** Resolves to whether the path now leads to the code. */
export async function linkCodeAt(place: Place, path: string): Promise<boolean> {
  return (await runScript(place, link, { env: { AT: path }, onBehalf: true })).exit_code === 0;
}
