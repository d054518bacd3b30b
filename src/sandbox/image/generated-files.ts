import { existsSync, readFileSync } from "node:fs";
import { rootCertificates } from "node:tls";
import type { HostNetwork } from "../egress/host-network.js";
import type { Mode } from "../layout.js";
import {
  caBundle,
  fedoraCaBundle,
  guestHome,
  guestHostname,
  nameServer,
  nodeCaBundle,
  proxyUrl,
} from "./environment.js";
import type { Toolchains } from "./toolchains.js";

export const lines = (rows: string[]) => `${rows.join("\n")}\n`;

/** The host's system accounts, which its packages own files as. No people, passwords or memberships. */
function systemRows(file: string): string[][] {
  return readFileSync(file, "utf8")
    .split("\n")
    .map((line) => line.split(":"))
    .filter(([, , id]) => id && Number(id) > 0 && (Number(id) < 1000 || id === "65534"));
}

function accounts(): Record<string, string> {
  const users = [["root", "x", "0", "0", "", guestHome, "/bin/bash"], ...systemRows("/etc/passwd")];
  const groups = [["root", "x", "0"], ...systemRows("/etc/group")];
  return {
    "/etc/passwd": lines(users.map(([name, , uid, gid, , home, shell]) => `${name}:x:${uid}:${gid}::${home}:${shell}`)),
    "/etc/group": lines(groups.map(([name, , gid]) => `${name}:x:${gid}:`)),
    "/etc/shadow": lines(users.map(([name]) => `${name}:*:20000:0:99999:7:::`)),
    "/etc/gshadow": lines(groups.map(([name]) => `${name}:*::`)),
  };
}

export function beyondNode(certificates: string[]): string[] {
  const bare = (pem: string) => pem.replace(/\s/g, "");
  const builtIn = new Set(rootCertificates.map(bare));
  return certificates.filter((pem) => !builtIn.has(bare(pem))).map((pem) => pem.trim());
}

export const networkFiles = {
  "/etc/hostname": lines([guestHostname]),
  "/etc/hosts": lines(["127.0.0.1 localhost", `127.0.0.1 ${guestHostname}`, "::1 localhost ip6-localhost"]),
  "/etc/resolv.conf": lines([`nameserver ${nameServer.host}`, "options timeout:15"]),
};

/** Without a name, git refuses to commit. A repository's or the user's own setting wins over this one. */
export const gitconfig = lines(["[user]", "\tname = Coppice workspace", "\temail = workspace@coppice.invalid"]);

/** Where update-ca-certificates finds the host's certificates again. */
export const localCertificates = "/usr/local/share/ca-certificates/coppice-host.crt";

export const aptSettings = (hasOneOwner: boolean) => ({
  "/etc/apt/apt.conf.d/99coppice": lines([
    `Acquire::http::Proxy "${proxyUrl}";`,
    `Acquire::https::Proxy "${proxyUrl}";`,
    ...["localhost", "127.0.0.1"].flatMap((host) => [
      `Acquire::http::Proxy::${host} "DIRECT";`,
      `Acquire::https::Proxy::${host} "DIRECT";`,
    ]),
    ...(hasOneOwner ? ['APT::Sandbox::User "root";'] : []),
  ]),
});

/** The host image's files that are written for the guest, not copied from the host: path to text. */
export function generatedFiles(toolchains: Toolchains, network: HostNetwork, mode: Mode): Record<string, string> {
  const path = `'${toolchains.path.join(":").replaceAll("'", "'\\''")}'`;
  const certificates = lines(network.certificates.map((pem) => pem.trim()));
  // Global installs need a prefix that the guest can write, which /usr is not for a normal user.
  const prefix = mode === "user" && toolchains.nodePrefix === "/usr" ? ["prefix=/usr/local"] : [];
  const npmrc = lines([network.npmrc, "update-notifier=false", ...prefix]);
  return {
    ...accounts(),
    ...network.aptFiles,
    ...networkFiles,
    "/etc/nsswitch.conf": lines([
      ...["passwd", "group", "shadow", "gshadow", "services", "protocols"].map((name) => `${name}: files`),
      "hosts: files dns",
    ]),
    "/etc/environment": "",
    "/etc/profile": lines([
      "# A login shell keeps the PATH that it was given, unless su or login has reset it.",
      `case ":$PATH:" in *:${path}:*) ;; *) PATH=${path}:"$PATH" ;; esac`,
      "export PATH",
      String.raw`[ -z "$BASH" ] || [ -z "$PS1" ] || PS1='\u@\h:\w\$ '`,
      'for file in /etc/profile.d/*.sh; do [ -r "$file" ] && . "$file"; done',
      "unset file",
    ]),
    "/etc/gitconfig": gitconfig,
    [`${toolchains.nodePrefix}/etc/npmrc`]: npmrc,
    "/etc/npmrc": npmrc,
    [caBundle]: certificates,
    ...(existsSync(fedoraCaBundle) && { [fedoraCaBundle]: certificates }),
    [nodeCaBundle]: lines(beyondNode(network.certificates)),
    [localCertificates]: certificates,
    ...aptSettings(mode === "user"),
  };
}
