import { fchmodSync } from "node:fs";
import { bind, O_CLOEXEC } from "./libc.js";

const pipe2 = bind<[Int32Array, number]>("pipe2", ["void *", "int"]);

export function makePipe(): { read: number; write: number } {
  const fds = new Int32Array(2);
  pipe2(fds, O_CLOEXEC);
  const [read = -1, write = -1] = fds;
  // /dev/stderr opens the pipe anew, as whichever user the guest's process is by then.
  fchmodSync(read, 0o666);
  return { read, write };
}
