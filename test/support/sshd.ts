import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { findProgram } from "../../src/sandbox/programs.js";
import { freePort } from "./certificates.js";
import { daemon } from "./daemons.js";
import { eventually } from "./server.js";

/**
 * A real sshd on loopback, run by root. Its accounts and its /run exist only in a mount namespace of its own.
 * `accounts` are `{name: {uid, home, shell}}`, and `hosts` is added to the client's config, where `box` is this sshd.
 */
export async function startSshd(accounts, hosts = (_dir) => "") {
  const dir = mkdtempSync(join(tmpdir(), "coppice-sshd-"));
  chmodSync(dir, 0o755);
  const file = (name, lines, mode = 0o644) => {
    writeFileSync(join(dir, name), `${lines.join("\n")}\n`, { mode });
    return join(dir, name);
  };
  const key = (name, passphrase = "") => {
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", passphrase, "-a", "1", "-f", join(dir, name)]);
    return readFileSync(join(dir, `${name}.pub`), "utf8").trim();
  };
  const port = await freePort();
  const passwd = file("passwd", [
    "root:*:0:0::/nonexistent:/bin/false",
    "sshd:*:61236:61236::/run/sshd:/bin/false",
    ...Object.entries(accounts).map(([name, { uid, home, shell }]) => `${name}:*:${uid}:${uid}::${home}:${shell}`),
  ]);
  const serverConfig = file("sshd_config", [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${dir}/host`,
    `AuthorizedKeysFile ${file("authorized", [key("plain"), key("locked", "open sesame")])}`,
    `Banner ${file("banner", ["Authorized use only."])}`,
    ...["PidFile none", "StrictModes no", "UsePAM no", "PermitRootLogin yes", "PasswordAuthentication no"],
    "KbdInteractiveAuthentication no",
  ]);
  const clientConfig = file("ssh_config", [
    hosts(dir),
    "Host * !locked",
    `IdentityFile ${dir}/plain`,
    "Host *",
    ...[
      "HostName 127.0.0.1",
      `Port ${port}`,
      "HostKeyAlias box",
      "IdentitiesOnly yes",
      "KexAlgorithms curve25519-sha256",
    ],
    `UserKnownHostsFile ${file("known_hosts", [`box ${key("host")}`])}`,
  ]);
  // ssh finds ~/.ssh through the account, whatever HOME says.
  mkdirSync(join(dir, "bin"));
  file("bin/ssh", ["#!/bin/sh", `exec ${findProgram("ssh", process.env.PATH)} -F ${clientConfig} "$@"`], 0o755);

  const { command, env } = daemon("sshd");
  const script = 'mount --bind "$0" /etc/passwd; mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; exec "$@"';
  const inside = ["sh", "-ec", script, passwd, command, "-D", "-e", "-f", serverConfig];
  const child = spawn("unshare", ["--mount", "--propagation", "private", ...inside], {
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (data) => {
    log += data;
  });
  await eventually(() => expect(log).toContain("Server listening"));
  return {
    port,
    /** Makes `ssh` use this sshd's config. */
    env: { PATH: `${dir}/bin:${process.env.PATH}` },
    logins: () => log.match(/Accepted publickey/g)?.length ?? 0,
    async close() {
      child.kill();
      await exited;
      rmSync(dir, { recursive: true });
    },
  };
}
