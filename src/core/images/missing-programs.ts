import { type Refusal, refusal } from "../../contract/errors.js";

/**
 * Shell functions with which a script makes sure of its programs in an OCI image. BusyBox has programs of the same
 * names, but one that fails inside a pipeline would pass for an empty answer.
 */
export const needFunctions = `
lack() { echo "missing programs:$1" >&2; exit 127; }
need() {
  [ -n "\${COPPICE_PATH-}" ] || return 0
  lacking=
  for program; do
    case $program in
      coreutils | findutils | grep | sed | tar)
        case $program in coreutils) one=sort ;; findutils) one=find ;; *) one=$program ;; esac
        case $($one --version 2>/dev/null || :) in *'(GNU'* | *uutils*) ;; *) lacking="$lacking GNU $program," ;; esac ;;
      *) command -v $program >/dev/null || lacking="$lacking $program," ;;
    esac
  done
  [ -z "$lacking" ] || lack "\${lacking%,}"
}
`;

/** For an errand that ended for want of a program. `feature` is a plural. */
export function missingProgram(feature: string, { exit_code, stderr }: Ended): Refusal | undefined {
  const found = /^missing programs: (.{1,200})$|^coppice: cannot run "(\w+)"|: ([\w-]+): (?:command )?not found$/m.exec(
    stderr,
  );
  const names = found?.[1] ?? found?.[2] ?? found?.[3];
  if (exit_code !== 127 || !names) return undefined;
  return refusal("program_missing", {
    detail: `${feature} need what this workspace's image lacks: ${names}.`,
  });
}

interface Ended {
  exit_code: number | null;
  stderr: string;
}
