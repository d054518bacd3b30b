import { type BigIntStats, chmodSync, constants, lchownSync, lstatSync } from "node:fs";
import { type Identity, overlayAttributes } from "../layout.js";
import { bind, bindSyscall } from "../linux/libc.js";
import { readAttributes, writeAttribute } from "../linux/xattrs.js";

// Paths in layers are latin1 strings, one character for each byte, since a guest's names need not be UTF-8.
export const bytes = (path: string) => Buffer.from(path, "latin1");
export const latin1 = (hostPath: string) => Buffer.from(hostPath).toString("latin1");

const AT_FDCWD = -100;
const AT_SYMLINK_NOFOLLOW = 0x100;
const UTIME_OMIT = (1n << 30n) - 2n;
const second = 1_000_000_000n;
const utimensat = bind<[number, Buffer, BigInt64Array, number]>("utimensat", ["int", "void *", "void *", "int"]);
/** glibc has had a function for it only since 2.33. */
const mknodatNumbers: Record<string, number> = { x64: 259, arm64: 33, riscv64: 33, loong64: 33 };
const mknodat = bindSyscall<[number, Buffer, number, 0]>("mknodat", mknodatNumbers[process.arch] ?? -1, [
  "long",
  "void *",
  "ulong",
  "ulong",
]);

export const statOf = (path: string) => lstatSync(bytes(path), { bigint: true });
export const isWhiteout = (stat: BigIntStats) => stat.isCharacterDevice() && stat.rdev === 0n;
export const makeWhiteout = (path: string) => void mknodat(AT_FDCWD, bytes(`${path}\0`), constants.S_IFCHR, 0);
export const makeFifo = (path: string) => void mknodat(AT_FDCWD, bytes(`${path}\0`), constants.S_IFIFO, 0);

/** To the nanosecond, which Node's own call is not. */
export function setModified(path: string, ns: bigint): void {
  const fraction = ((ns % second) + second) % second;
  const times = BigInt64Array.of(0n, UTIME_OMIT, (ns - fraction) / second, fraction);
  utimensat(AT_FDCWD, bytes(`${path}\0`), times, AT_SYMLINK_NOFOLLOW);
}

/** What a directory says of the one below it: that it is hidden, or is found by another name or a path from the root. */
export function markersOf(dir: string, identity: Identity): { opaque: boolean; redirect: string | undefined } {
  const attributes = readAttributes(bytes(dir));
  const read = (name: string) => attributes.get(overlayAttributes(identity) + name)?.toString("latin1");
  return { opaque: read("opaque") === "y", redirect: read("redirect") };
}

export function mark(dir: string, identity: Identity, name: "opaque" | "redirect" | "origin", value: string): void {
  writeAttribute(bytes(dir), overlayAttributes(identity) + name, bytes(value));
}

/** Where no directory turns out to lie below, overlayfs lists whiteouts as files, unless theirs was once copied up. */
export const markAsHoldingWhiteouts = (dir: string, identity: Identity) => mark(dir, identity, "origin", "");

/** Gives a directory another's owner, identity, time and attributes, but none of overlayfs's own. */
export function copyMetadata(source: string, target: string, identity: Identity): void {
  const prefix = overlayAttributes(identity);
  const stat = statOf(source);
  lchownSync(bytes(target), Number(stat.uid), Number(stat.gid));
  for (const [name, value] of readAttributes(bytes(source))) {
    if (!name.startsWith(prefix) || name.startsWith(`${prefix}overlay.`)) writeAttribute(bytes(target), name, value);
  }
  chmodSync(bytes(target), Number(stat.mode));
  setModified(target, stat.mtimeNs);
}
