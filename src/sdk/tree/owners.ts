import { randomBytes } from "node:crypto";

/** A name for a file, which tells when it was made, and by which process. */
export const ownName = () => `${Date.now()}-${process.pid}-${randomBytes(6).toString("hex")}`;

export const madeAt = (name: string) => Number(name.split("-")[0]);

/** Whether a process has the id in that name. */
export function isAlive(name: string): boolean {
  const pid = Number(name.split("-")[1]);
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
