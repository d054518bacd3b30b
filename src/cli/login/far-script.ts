import { shellWords } from "../../contract/wording.js";
import type { TunnelPlan } from "../../sdk/login/saved.js";

/** Set before what Coppice says on the box, to tell it from whatever a shell's start-up files print. */
export const marks = { answer: "coppice-answer:", location: "coppice-location:" };

/** sshd gives this to the account's own shell. sh, csh and fish all read it alike, and the script follows as input. */
export const farCommand = `sh -c 'read -r script && eval "$script"'`;

const usualPlaces = [
  "$HOME/.local/bin",
  "$HOME/bin",
  "$HOME/.npm-global/bin",
  "$HOME/.volta/bin",
  "$HOME/.local/share/pnpm",
  "$HOME/.local/share/fnm/aliases/default/bin",
  "$HOME/.local/share/mise/shims",
  "$HOME/.asdf/shims",
  "/usr/local/bin",
];

const farEnd = "login --end far";

/** One line of sh that becomes the tunnel's far end, wherever Coppice is on the box. */
export function farScript({ remoteCommand, remoteHome, remoteProgram }: TunnelPlan): string {
  const [node, program] = (remoteProgram ?? []).map((path) => shellWords([path]));
  const home = remoteHome?.replace(/^~(\/|$)/, "./");
  const widenPath = [
    `PATH="$PATH:${usualPlaces.join(":")}"`,
    // The newest first, since Coppice needs a recent Node.
    `PATH="$PATH$(ls -dvr "$HOME"/.nvm/versions/node/*/bin 2>/dev/null | sed 's/^/:/' | tr -d '\\n')"`,
  ];
  const search = [
    // As the person would type it: only an interactive shell has their aliases, their nvm and their COPPICE_HOME.
    `found=$(timeout -s KILL 15 "$SHELL" -l -i -c 'coppice login --end locate' </dev/null 2>/dev/null` +
      ` | timeout 15 cat | sed -n 's/.*${marks.location}//p')`,
    `if [ -n "$found" ]; then eval "set -- $found"; export COPPICE_HOME="\${named:-$1}"; exec "$2" "$3" ${farEnd}; fi`,
    `if command -v coppice >/dev/null; then exec coppice ${farEnd}; fi`,
    // A server that was started from a clone shows where that is.
    `proc=/proc/$(sed -n 's/.*"pid":\\([0-9]*\\).*/\\1/p' "\${COPPICE_HOME:-$HOME/.coppice}/server.json" 2>/dev/null)`,
    `found=$(tr '\\0' '\\n' 2>/dev/null <"$proc/cmdline" | grep -m1 -E '/coppice(\\.js)?$')`,
    `if [ -O "$proc" ] && [ -n "$found" ]; then exec "$(readlink "$proc/exe")" "$found" ${farEnd}; fi`,
    `echo '${marks.answer}{"missing":true}'`,
  ];
  return [
    `named=${home ? shellWords([home]) : ""}`,
    `if [ -n "$named" ]; then export COPPICE_HOME="$named"; fi`,
    ...widenPath,
    ...(remoteCommand
      ? [`eval ${shellWords([`${remoteCommand} ${farEnd}`])}`]
      : [
          ...(program ? [`if [ -x ${node} ] && [ -f ${program} ]; then exec ${node} ${program} ${farEnd}; fi`] : []),
          ...search,
        ]),
  ].join("; ");
}
