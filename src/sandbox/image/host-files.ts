import { existsSync, lstatSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { runProgram } from "../run-program.js";

/** What toolchains and the package manager need of /etc and /var. A `*` matches within the last name. */
const wanted = `
  /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/os-release /etc/*-release /etc/debian_version
  /etc/ssl/certs /etc/ssl/openssl.cnf /etc/ca-certificates /etc/ca-certificates.conf /etc/crypto-policies /etc/gnutls
  /etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf /etc/pki/rpm-gpg /etc/ssl/cert.pem
  /etc/pam.conf /etc/pam.d /etc/security/*.conf /etc/login.defs /etc/adduser.conf /etc/deluser.conf /etc/shells
  /etc/default/useradd /etc/default/locale /etc/locale.alias /etc/locale.gen /etc/localtime /etc/timezone
  /etc/services /etc/protocols /etc/mime.types /etc/magic /etc/inputrc /etc/terminfo /etc/fonts /etc/xml /etc/sgml
  /etc/python3* /etc/perl /etc/java* /etc/maven/m2.conf /etc/maven/logging /etc/chromium.d /etc/ImageMagick-* /etc/vim
  /etc/apt/keyrings /etc/apt/trusted.gpg /etc/apt/trusted.gpg.d /etc/apt/preferences /etc/apt/preferences.d
  /etc/dpkg /etc/debconf.conf /etc/ucf.conf /var/cache/debconf/templates.dat /var/lib/pam /var/lib/shells.state
  /var/lib/dpkg /var/lib/apt/extended_states /var/lib/apt/lists /var/lib/sgml-base /var/lib/xml-core
`;

export function wantedHostFiles(): string[] {
  return wanted
    .trim()
    .split(/\s+/)
    .flatMap((pattern) => {
      const dir = dirname(pattern);
      const [start = "", end] = basename(pattern).split("*");
      if (end === undefined) return existsSync(pattern) ? [pattern] : [];
      const names = existsSync(dir) ? readdirSync(dir) : [];
      return names.filter((name) => name.startsWith(start) && name.endsWith(end)).map((name) => join(dir, name));
    });
}

/** Directories of /usr that hold the host's settings, sources and data, and no programs. */
export const hiddenUsrDirectories = ["etc", "src", "local/etc", "local/src", "local/var"];

/**
 * What not everyone on the host may read in /usr, which the guest's root would be able to. Paths are relative to it, with
 * one character for each byte. Programs outside /usr/local do not count: some distributions ship them so.
 */
export async function privateUsrFiles(usr = "/usr"): Promise<string[]> {
  const hidden = hiddenUsrDirectories.map((path) => `-path ./${path} -prune -o`).join(" ");
  const program = "-type f -perm -100 ! -path ./local/*";
  const isPrivate = "( ! -perm -004 -o -type d ! -perm -001 )";
  const args = `. -mindepth 1 -xdev ${hidden} ${program} -o ${isPrivate} -prune -printf %P\\0`.split(" ");
  // A package manager may be at work meanwhile.
  const printed = await runProgram("find", args, { cwd: usr, harmless: /No such file or directory$/ });
  return printed.split("\0").slice(0, -1);
}

/** The public directories in the upper levels of /usr/local, where installers add their files. */
export function localDirectories(dir = "/usr/local", depth = 4): string[] {
  return readdirSync(dir, { withFileTypes: true }).flatMap((entry) => {
    const path = join(dir, entry.name);
    if (!entry.isDirectory() || hiddenUsrDirectories.includes(path.slice("/usr/".length)) || !isPublic(path)) return [];
    return [path, ...(depth > 1 ? localDirectories(path, depth - 1) : [])];
  });
}

export function isPublic(path: string): boolean {
  const stat = lstatSync(path);
  const needed = stat.isDirectory() ? 0o005 : 0o004;
  return (stat.mode & needed) === needed;
}
