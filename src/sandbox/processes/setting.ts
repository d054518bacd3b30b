import { posix } from "node:path";
import { guestHome } from "../image/environment.js";
import type { Container } from "../linux/container.js";
import type { Base, JobSpec } from "../machine.js";
import { findUser, type GuestUser } from "./users.js";

interface Guest {
  container: Container;
  base: Base;
  env: Record<string, string>;
}

const root: GuestUser = { uid: 0, gid: 0, additionalGids: [], env: {} };

/**
 * Where a job starts, as whom and with which variables.
 * @throws saying why it cannot.
 */
export function settingOf({ container, base, env: common }: Guest, job: JobSpec, idCount: number) {
  const usual = usualUser({ container, base }, job, idCount);
  // As in Docker, a HOME that the image sets wins over that in /etc/passwd.
  const home = base.env.HOME ?? usual.env.HOME ?? guestHome;
  const { env: own, ...ids } = job.user
    ? findUser(container, job.user, idCount)
    : { ...(job.onBehalf ? root : usual), env: { ...usual.env, HOME: home } };

  // There is no shell to expand `~` or `$HOME`, and people write both.
  const expand = (path: string) => path.replace(/^(~|\$HOME)(?=\/|$)/, () => home);
  const cwd = expand(job.cwd ?? ".");
  const bases = [job.defaultCwd ?? "", "~/work", base.workdir ?? "", home].map(expand);
  const from = posix.isAbsolute(cwd) ? "/" : bases.find((dir) => posix.isAbsolute(dir) && container.hasDirectory(dir));
  const dir = posix.resolve(from ?? "/", cwd);
  if (!container.hasDirectory(dir)) throw new Error(`cwd ${JSON.stringify(dir)}: no such directory`);

  const owner = job.onBehalf && { OWNER: `${usual.uid}:${usual.gid}` };
  return { dir, ids, env: { ...common, ...own, ...owner, PWD: dir, ...job.env } };
}

/** The ids that a job of that user, or of the usual one, would have. */
export function credentialsOf(guest: Pick<Guest, "container" | "base">, user: string | undefined, idCount: number) {
  const { uid, gid, additionalGids } = user ? findUser(guest.container, user, idCount) : usualUser(guest, {}, idCount);
  return { uid, gid, additionalGids };
}

function usualUser(
  { container, base }: Pick<Guest, "container" | "base">,
  job: Pick<JobSpec, "user">,
  idCount: number,
): GuestUser {
  if (base.user === null) return root;
  try {
    if (idCount > 1) return findUser(container, base.user, idCount);
    return { ...root, env: findUser(container, base.user, Infinity).env };
  } catch (error) {
    // Someone must be able to get in, and mend that.
    if (job.user) return root;
    throw error;
  }
}
