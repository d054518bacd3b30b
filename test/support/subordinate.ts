import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startServer, userId } from "./server.js";

export const userName = "coppice-test";
/** Above what useradd hands out. They differ, so that a test notices one taken for the other. */
export const firstIds = { uid: 700_000_000, gid: 710_000_000 };
export const granted = {
  subuid: `${userName}:${firstIds.uid}:65536\n`,
  subgid: `${userId}:${firstIds.gid}:65535\n`,
};

/**
 * Starts a server as a normal user who has subordinate ids, which takes root: use it in `inMode("root", …)`. Each of
 * its commands sees private copies of three files in /etc. `server.grant({ subuid, subgid })` rewrites two of them.
 */
export async function startWithSubordinateIds({ grants = granted, ...options } = {}) {
  const etc = mkdtempSync(join(tmpdir(), "coppice-etc-"));
  const remove = () => rmSync(etc, { recursive: true });
  const grant = (files) => {
    for (const [name, text] of Object.entries(files)) writeFileSync(join(etc, name), text, { mode: 0o644 });
  };
  grant({ ...grants, passwd: `${readFileSync("/etc/passwd", "utf8")}${userName}:x:${userId}:${userId}::/:/bin/sh\n` });
  const script = 'for name in passwd subuid subgid; do mount --bind "$0/$name" "/etc/$name"; done; exec "$@"';
  const wrapper = ["unshare", "--mount", "--propagation", "private", "sh", "-ec", script, etc];
  const server = await startServer({ ...options, as: "user", wrapper }).catch((error) => {
    remove();
    throw error;
  });
  const { close } = server;
  return Object.assign(server, { grant, close: () => close().finally(remove) });
}

/** A normal user who runs the tests may have subordinate ids of their own. */
export const hasOneUser = async ({ client }) =>
  (await client.info()).limitations.some((limitation) => limitation.includes("have one user"));
