import { Refusal } from "../../contract/errors.js";
import type { Written } from "../../contract/file-messages.js";
import { limits } from "../../contract/limits.js";
import { newId } from "../ids.js";
import { mergeFunctions } from "./merge-script.js";
import { fieldBytes, fieldsOf, type Scripts } from "./scripts.js";

export const stagePrefix = ".coppice-upload";

export type Kind = "file" | "directory";

export interface Staged {
  kind: Kind;
  dir: string;
  bytes: number;
}

const findTarget = `
${mergeFunctions}
[ "$KIND" = directory ] || case $path in */) refuse "$path" 'Is a directory' ;; esac
resolve "$path"
target=$resolved
[ ! -e "$target" ] || "need_$KIND" "$target"
`;

/**
 * The stage is in the nearest directory that exists, so a failure leaves no new parents either. To the guest, a server
 * that died looks like the end of the input. But then nobody reads the last line, whose failure removes the stage.
 */
const stageScript = `
if [ "$KIND" = file ]; then need coreutils; else need coreutils findutils tar; fi
${findTarget}
near=$target
until [ -e "$near/" ] || [ -z "$near" ]; do
  [ "$near" = "$target" ] || [ ! -e "$near" ] || refuse "$near" 'Not a directory'
  near=\${near%/*}
done
stage=$near/$STAGE
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' TERM PIPE
mkdir -m 700 "$stage"
if [ "$KIND" = file ]; then cat >"$stage/new"
else
  mkdir "$stage/new"
  tar -xmpf - --no-same-owner -C "$stage/new" || refuse "$path" 'Not a valid archive'
  cat >/dev/null
fi
printf '%s\\0' "$stage"
trap - EXIT
`;

/** The first step of a write: the bytes, or the tree in a tar archive, go to a hidden directory beside the target. */
export async function stage(scripts: Scripts, kind: Kind, source: AsyncIterable<Buffer> | Buffer[]): Promise<Staged> {
  const errand = await scripts.start(stageScript, { KIND: kind, STAGE: newId(stagePrefix) });
  let bytes = 0;
  const send = async () => {
    for await (const chunk of source) {
      if (await new Promise((resolve) => errand.stdin.write(chunk, resolve))) return false;
      bytes += chunk.length;
    }
    return true;
  };
  const abandon = async () => {
    errand.stdout.destroy();
    errand.stdin.destroy();
    await errand.ended;
  };
  const isWhole = await Promise.race([send(), errand.ended.then(() => false)]).catch(async (error) => {
    await abandon();
    throw error;
  });
  if (!isWhole) {
    await abandon();
    await scripts.check(errand);
    throw scripts.refuse("file_operation_failed", "the workspace did not take all of the bytes");
  }
  const [dir = ""] = fieldsOf((await scripts.finish(errand, fieldBytes)).data, 1).fields;
  return { kind, dir, bytes };
}

const commitScript = `
trap 'rm -rf "$STAGE"' EXIT
trap '' TERM PIPE
[ -d "$STAGE" ] || refuse "$path" 'Rewound or cleared during the write'
${findTarget}
[ -z "$SHA256" ] || [ "$(sha256sum <"$target")" = "$SHA256  -" ] || refuse "$path" 'Changed by something else during the edit'
if [ ! -e "$target" ]; then
  created=yes
  [ -z "$MODE" ] || chmod "$MODE" "$STAGE/new"
  mkdir -p "\${target%/*}/"
  mv -fT "$STAGE/new" "$target"
elif [ "$KIND" = file ]; then replace "$STAGE/new" "$target"
else
  check_merge "$STAGE/new" "$target"
  merge "$STAGE/new" "$target"
fi
printf '%s\\0%s\\0' "$target" "\${created-}"
`;

/** The second step, which only renames. With `sha256`, the target must still have that content. */
export async function commit(
  scripts: Scripts,
  { kind, dir, bytes }: Staged,
  { mode, sha256 }: { mode?: string | undefined; sha256?: string },
): Promise<Written> {
  const variables = { KIND: kind, STAGE: dir, MODE: mode, SHA256: sha256 };
  try {
    const { data } = await scripts.output(commitScript, variables, fieldBytes, limits.waitMs);
    const [path = "", created] = fieldsOf(data, 2).fields;
    return { path, bytes, created: created === "yes" };
  } catch (error) {
    // The script may never have started. A workspace that was paused is not woken for this.
    const wasPaused = error instanceof Refusal && error.code === "workspace_stopping";
    if (!wasPaused) await scripts.output('rm -rf "$STAGE"', variables, 0).catch(() => {});
    throw error;
  }
}

/** tar takes an archive that stops between two entries for a whole one. A whole one ends in two empty blocks. */
export async function* wholeArchive(scripts: Scripts, source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const ending = Buffer.alloc(1024);
  let last = Buffer.alloc(0);
  for await (const chunk of source) {
    last = Buffer.concat([last, chunk.subarray(-ending.length)]).subarray(-ending.length);
    yield chunk;
  }
  if (!last.equals(ending)) throw scripts.refuse("invalid_archive", "the bytes do not end as a tar archive does");
}
