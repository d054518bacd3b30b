import { parseHostPattern } from "../../contract/host-patterns.js";
import { presets } from "../../contract/secret-terms.js";
import type { Terms } from "../../contract/secrets.js";
import { isLoopback } from "../../contract/settings.js";

/** A secret that a workspace has. */
export interface Held extends Terms {
  name: string;
  placeholder: string;
  value(): string;
}

/** In the guest's own memory, so in no layer, snapshot or export. */
const secretsDir = "/dev/secrets";
/** On its disk: where each file is linked from, so that the link can go with the secret, in a later boot too. */
const linksDir = "/var/lib/coppice/secret-links";
/** A guest with one of these has had secrets' files. */
export const traces = [secretsDir, linksDir];
const npmrcName = ".npmrc";
/** Shorter values, such as a port or `true`, would garble every log. */
const shortestMasked = 6;

/** Written secrets that have a value now. One that has none is left out, and the workspace works without it. */
function written(held: Held[]): (Held & { text: string })[] {
  return held.flatMap((secret) => {
    try {
      return secret.kind === "written" ? [{ ...secret, text: secret.value() }] : [];
    } catch {
      return [];
    }
  });
}

const brokered = (held: Held[]) => held.filter(({ kind }) => kind === "brokered");
const withoutDefaultPort = (host: string) => host.replace(/:443$/, "");

/** The variables that each command gets. */
export function variablesOf(held: Held[]): Record<string, string> {
  const helpers = brokered(held).flatMap(({ hosts, username, placeholder }) => {
    // git asks a helper only once a server has wanted credentials.
    const helper = `!f() { test "$1" != get || { echo username=${username ?? "x-access-token"}; echo password=${placeholder}; }; }; f`;
    return hosts.flatMap(originsOf).map((origin) => `'credential.${origin}.helper=${helper}'`);
  });
  return Object.fromEntries([
    ...brokered(held).flatMap(({ preset, placeholder }) =>
      preset ? presets[preset].variables.map((name) => [name, placeholder]) : [],
    ),
    ...brokered(held).map(({ name, placeholder }) => [name, placeholder]),
    ...written(held).map(({ name, file, text }) => [name, file ? `${secretsDir}/${name}` : text]),
    // As `git -c` passes settings on. It leaves GIT_CONFIG_COUNT, which only one party can use, to the workspace.
    ...(helpers.length > 0 ? [["GIT_CONFIG_PARAMETERS", helpers.join(" ")]] : []),
    ...(held.some(({ preset }) => preset === "npm") ? [["NPM_CONFIG_GLOBALCONFIG", `${secretsDir}/${npmrcName}`]] : []),
  ]);
}

function originsOf(pattern: string): string[] {
  const { host = "", port } = parseHostPattern(pattern) ?? {};
  if (!isLoopback(host) && host !== "::1") return [`https://${withoutDefaultPort(pattern)}`];
  return ["localhost", "127.0.0.1"].flatMap((name) =>
    ["https", "http"].map((scheme) => `${scheme}://${name}:${port ?? 443}`),
  );
}

/** What to find in a job's output, and what to put in its place. */
export function masksOf(held: Held[]): [string, string][] {
  return written(held).flatMap(({ name, text }) => {
    const value = text.trim();
    if (value.length < shortestMasked) return [];
    // The last characters of base64 depend on what follows.
    const encoded = Buffer.from(value)
      .toString("base64")
      .slice(0, Math.floor((Buffer.byteLength(value) * 4) / 3));
    const lines = value.split(/\r?\n/).filter((line) => line.length >= 16 && !line.startsWith("-----"));
    const forms = [
      value,
      encoded,
      encodeURIComponent(value),
      JSON.stringify(value).slice(1, -1),
      ...lines.slice(0, 100),
    ];
    return [...new Set(forms)].map((form): [string, string] => [form, `[secret ${name}]`]);
  });
}

/** Gives the guest the files of its input and no others. A file in a link's way is put aside, and later back. */
export const filesScript = `
mkdir -p ${secretsDir} && cd ${secretsDir} || exit; kept=/
unlink_old() {
  old=$(cat "${linksDir}/$1" 2>/dev/null) && rm "${linksDir}/$1" || return
  [ "$(readlink "$old")" != "$PWD/$1" ] || { rm "$old"; mv -T "$old.before-secret" "$old"; }
}
make_way() { [ -d "$1/" ] || { make_way "\${1%/*}" && mkdir "$1" && chown "$OWNER" "$1"; }; }
while read -r name data link; do
  kept=$kept$name/
  (umask 077; { [ "$name" != ${npmrcName} ] || cat /etc/npmrc; printf %s "$data" | base64 -d; } >.new) && mv .new "$name"
  [ "$name" != ${npmrcName} ] || chmod 644 "$name"
  [ "$OWNER" = 0:0 ] || chown "$OWNER" "$name"
  case $link in "") continue ;; "~"*) link=$HOME\${link#?} ;; esac
  [ "$(readlink "$link")" != "$PWD/$name" ] && [ ! -d "$link" ] || continue
  unlink_old "$name"
  make_way "\${link%/*}" && mkdir -p ${linksDir} && echo "$link" >"${linksDir}/$name" || continue
  mv -T --backup=numbered "$link" "$link.before-secret" || [ -e "$link.before-secret" ] || mv "$link" "$link.before-secret"
  ln -sT "$PWD/$name" "$link"
done
for path in * ${npmrcName} ${linksDir}/*; do
  name=\${path##*/}
  case $kept in */"$name"/*) ;; *) unlink_old "$name"; rm -f "$name" ;; esac
done
rmdir ${linksDir} ${secretsDir}`;

/** The input of `filesScript`. Empty when the workspace has no such file. */
export function filesOf(held: Held[]): string {
  const tokens = brokered(held)
    .filter(({ preset }) => preset === "npm")
    .flatMap(({ hosts, placeholder }) =>
      hosts.map((host) => `\n//${withoutDefaultPort(host)}/:_authToken=${placeholder}\n`),
    );
  const files = [
    ...written(held).filter(({ file }) => file),
    ...(tokens.length ? [{ name: npmrcName, text: tokens.join(""), file: "" }] : []),
  ];
  return files.map(({ name, text, file }) => `${name} ${Buffer.from(text).toString("base64")} ${file}\n`).join("");
}
