import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";

/** Whether only root can change or replace what is at `path`, or would be, and every user can get to it. */
export function isSystemPath(path: string): boolean {
  if (!existsSync(path)) return isSystemPath(dirname(path));
  return [path, realpathSync(path)].flatMap(withParents).every((each) => {
    const stats = statSync(each);
    const othersWrite = stats.mode & 0o002 || (stats.mode & 0o020 && stats.gid !== 0);
    return stats.uid === 0 && !othersWrite && stats.mode & (stats.isDirectory() ? 0o001 : 0o004);
  });
}

const withParents = (path: string): string[] => (path === "/" ? [path] : [path, ...withParents(dirname(path))]);
