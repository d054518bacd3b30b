import * as fs from "node:fs";
import { missing, unless } from "./files.js";
import { openFile, piecesOf, Walk } from "./look.js";
import { under } from "./paths.js";

/** Copies files and symlinks to the same paths below `to`. Gives those that were there. */
export function copyFiles({ root, paths, to }: { root: string; paths: string[]; to: string }): string[] {
  const walk = new Walk(root);
  fs.mkdirSync(to);
  const copy = (path: string) => {
    const stats = walk.stat(path);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) return false;
    fs.mkdirSync(under(to, path.replace(/[^/]*$/, "")), { recursive: true });
    if (stats.isSymbolicLink()) {
      fs.symlinkSync(fs.readlinkSync(under(root, path), "buffer"), under(to, path));
      return true;
    }
    const [from, into] = [openFile(under(root, path), fs.constants.O_RDONLY), under(to, path)];
    try {
      fs.writeFileSync(into, "", { flag: "wx", mode: stats.mode | 0o600 });
      for (const piece of piecesOf(from, 0, fs.fstatSync(from).size)) fs.appendFileSync(into, piece);
      return true;
    } finally {
      fs.closeSync(from);
    }
  };
  return paths.filter((path) => unless([...missing, "ELOOP", "EINVAL", "EISDIR", "EEXIST"], () => copy(path)));
}
