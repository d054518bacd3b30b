import { guestHome } from "../image/environment.js";
import type { Container } from "../linux/container.js";

export interface GuestUser {
  uid: number;
  gid: number;
  additionalGids: number[];
  env: Record<string, string>;
}

const rowsOf = (text: string) => text.split("\n").map((line) => line.split(":"));
const isNumber = (text: string) => /^\d+$/.test(text);
const findRow = (rows: string[][], wanted: string) =>
  rows.find((fields) => fields[isNumber(wanted) ? 2 : 0] === wanted);

/**
 * `USER[:GROUP]` of the guest, by names or numbers.
 * @param idCount how many ids the guest has.
 * @throws saying why a command cannot run as that user.
 */
export function findUser(container: Container, wanted: string, idCount: number): GuestUser {
  const [user = "", group] = wanted.split(":");
  const [users = [], groups = []] = ["passwd", "group"].map((file) => rowsOf(container.readSmallFile(`/etc/${file}`)));
  // An image need have no /etc/passwd.
  const row = findRow([...users, ["root", "", "0", "0", "", guestHome]], user);
  if (!row && !isNumber(user)) throw new Error(`there is no user ${JSON.stringify(user)}; add one with useradd`);
  const [name = user, , uid = user, ownGid = user, , home = "/"] = row ?? [];
  const gid = group === undefined ? ownGid : (findRow(groups, group)?.[2] ?? group);
  if (group !== undefined && !isNumber(gid)) throw new Error(`there is no group ${JSON.stringify(group)}`);
  const exists = (id: string | undefined) => isNumber(id ?? "") && Number(id) < idCount;
  if (!exists(uid) || !exists(gid)) {
    const why =
      idCount === 1
        ? "a server run by a normal user with no subordinate ids gives workspaces only root; see `coppice doctor`"
        : `ids end at ${idCount - 1}`;
    throw new Error(`cannot run as ${JSON.stringify(wanted)}: ${why}`);
  }
  const memberships = groups.filter(([, , id, members]) => exists(id) && members?.split(",").includes(name));
  return {
    uid: Number(uid),
    gid: Number(gid),
    additionalGids: memberships.map(([, , id]) => Number(id)),
    env: { USER: name, LOGNAME: name, HOME: home },
  };
}
