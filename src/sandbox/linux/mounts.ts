import { closeSync } from "node:fs";
import { bind, bindSyscall, O_CLOEXEC } from "./libc.js";

export const mount = bind<[source: string, target: string, type: string, flags: number, options: string]>("mount", [
  "str",
  "str",
  "str",
  "ulong",
  "str",
]);
const umount2 = bind<[string, number]>("umount2", ["str", "int"]);
const openTree = bindSyscall<[number, string, number]>("open_tree", 428, ["long", "str", "ulong"]);
const moveMount = bindSyscall<[number, string, number, string, number]>("move_mount", 429, [
  "long",
  "str",
  "long",
  "str",
  "ulong",
]);
const mountSetattr = bindSyscall<[number, string, number, BigUint64Array, number]>("mount_setattr", 442, [
  "long",
  "str",
  "ulong",
  "void *",
  "size_t",
]);

export const MS_NOSUID = 2;
export const MS_NODEV = 4;
const MNT_DETACH = 2;
const AT_FDCWD = -100;
const AT_EMPTY_PATH = 0x1000;
const AT_RECURSIVE = 0x8000;
const OPEN_TREE_CLONE = 1;
const MOVE_MOUNT_F_EMPTY_PATH = 4;

export const attribute = { readOnly: 1, noSetuid: 2, noDevices: 4, noExec: 8, idMap: 0x100000, noSymlinks: 0x200000 };

function setAttributes(dirFd: number, path: string, flags: number, set: number, userNamespace = 0) {
  const attributes = BigUint64Array.of(BigInt(set), 0n, 0n, BigInt(userNamespace));
  mountSetattr(dirFd, path, flags, attributes, attributes.byteLength);
}

/** Shows `source` at `target` too, with these attributes; `userNamespace` is the descriptor that `idMap` needs. */
export function bindMount(source: string, target: string, attributes: number, userNamespace?: number): void {
  const tree = openTree(AT_FDCWD, source, OPEN_TREE_CLONE | O_CLOEXEC);
  try {
    setAttributes(tree, "", AT_EMPTY_PATH, attributes, userNamespace);
    moveMount(tree, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH);
  } finally {
    closeSync(tree);
  }
}

export function makeReadOnly(mountPoint: string): void {
  setAttributes(AT_FDCWD, mountPoint, AT_RECURSIVE, attribute.readOnly);
}

/** Takes a mount, and those below it, out of this namespace. Other namespaces keep theirs. */
export async function detach(mountPoint: string): Promise<void> {
  await umount2.async(mountPoint, MNT_DETACH);
}
