import type { Container } from "../linux/container.js";

export interface GuestUser {
  uid: number;
  gid: number;
  additionalGids: number[];
  env: Record<string, string>;
}

const rowsOf = (text: string) => text.split("\n").map((line) => line.split(":"));

/**
 * A user of the guest, by name or by number.
 * @param idCount how many ids the guest has.
 * @throws saying why a command cannot run as that user.
 */
export function findUser(container: Container, wanted: string, idCount: number): GuestUser {
  const isNumber = /^\d+$/.test(wanted);
  const row = rowsOf(container.readSmallFile("/etc/passwd")).find((fields) => fields[isNumber ? 2 : 0] === wanted);
  if (!row && !isNumber) throw new Error(`there is no user ${JSON.stringify(wanted)}; add one with useradd`);
  const [name = wanted, , uid = wanted, gid = wanted, , home = "/"] = row ?? [];
  const exists = (id: string | undefined) => /^\d+$/.test(id ?? "") && Number(id) < idCount;
  if (!exists(uid) || !exists(gid)) {
    const why =
      idCount === 1 ? "a server run by a normal user gives workspaces only root" : `ids end at ${idCount - 1}`;
    throw new Error(`cannot run as ${JSON.stringify(wanted)}: ${why}`);
  }
  const groups = rowsOf(container.readSmallFile("/etc/group")).filter(
    ([, , id, members]) => exists(id) && members?.split(",").includes(name),
  );
  return {
    uid: Number(uid),
    gid: Number(gid),
    additionalGids: groups.map(([, , id]) => Number(id)),
    env: { USER: name, LOGNAME: name, HOME: home },
  };
}
