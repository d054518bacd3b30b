import { randomBytes } from "node:crypto";
import { uptime } from "node:os";

/** A name for a file, which tells whether the process that made it is alive. */
export const ownName = () => `${Date.now()}-${process.pid}-${randomBytes(6).toString("hex")}`;

export function isAlive(name: string): boolean {
  const [madeAt, pid] = name.split("-").map(Number);
  // After a restart of the machine, another process may have that id.
  if (!madeAt || !pid || madeAt < Date.now() - (uptime() + 5) * 1000) return false;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
