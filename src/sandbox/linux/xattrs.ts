import { bind, errorCode } from "./libc.js";

const get = bind<[Buffer, Buffer, Buffer, number]>("lgetxattr", ["void *", "void *", "void *", "size_t"], "long");
const list = bind<[Buffer, Buffer, number]>("llistxattr", ["void *", "void *", "size_t"], "long");
const set = bind<[Buffer, Buffer, Buffer, number, 0]>("lsetxattr", ["void *", "void *", "void *", "size_t", "int"]);

/** The most that Linux allows for a value, and for a list of names. */
const scratch = Buffer.alloc(65_536);
const terminated = (bytes: Buffer) => Buffer.concat([bytes, Buffer.of(0)]);
const nameBytes = (name: string) => terminated(Buffer.from(name, "latin1"));

/** A file's extended attributes, without following a symlink. Paths are bytes, since guests' need not be UTF-8. */
export function readAttributes(path: Buffer): Map<string, Buffer> {
  const file = terminated(path);
  const names = scratch
    .toString("latin1", 0, list(file, scratch, scratch.length))
    .split("\0")
    .slice(0, -1);
  const attributes = new Map<string, Buffer>();
  for (const name of names) {
    try {
      attributes.set(name, Buffer.from(scratch.subarray(0, get(file, nameBytes(name), scratch, scratch.length))));
    } catch (error) {
      if (errorCode(error) !== "ENODATA") throw error;
    }
  }
  return attributes;
}

export function writeAttribute(path: Buffer, name: string, value: Buffer): void {
  set(terminated(path), nameBytes(name), terminated(value), value.length, 0);
}
