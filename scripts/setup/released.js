import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { installPackages, isInstalled } from "./packages.js";
import { run } from "./run.js";

/** The release whose homes, exports and backups the upgrade test opens. */
export const releasedCommit = "45d14f33bcb8330b7079f1b51ae8cdb9f67ee555";
/** Its program, with all that it needs to run. */
export const releasedDir = resolve("node_modules/.cache", `released-${releasedCommit.slice(0, 7)}`);

const nativeModules = ["koffi", "@koromix", "libsql", "@libsql", "@neon-rs", "detect-libc"];

/** Builds it from the clone's history, once. Without that history it does nothing, and the test says so. */
export function ensureReleased() {
  if (existsSync(releasedDir)) return;
  if (spawnSync("git", ["cat-file", "-t", releasedCommit], { encoding: "utf8" }).stdout !== "commit\n") return;
  const source = mkdtempSync(join(tmpdir(), "coppice-released-"));
  const unfinished = `${releasedDir}.${process.pid}`;
  const step = (command, cwd) => {
    if (!run(command, { cwd })) throw new Error(`Cannot build the release ${releasedCommit}. The message is above.`);
  };
  try {
    step(["git", "archive", "--output", join(source, "source.tar"), releasedCommit]);
    step(["tar", "-xf", join(source, "source.tar"), "-C", source]);
    if (isInstalled(join(source, "package-lock.json")))
      symlinkSync(resolve("node_modules"), join(source, "node_modules"));
    else installPackages(source);
    mkdirSync(unfinished, { recursive: true });
    // esbuild takes its sources from the directory that it was loaded in.
    step([process.execPath, "scripts/build.js", join(unfinished, "dist")], source);
    for (const path of ["package.json", ...nativeModules.map((name) => join("node_modules", name))])
      cpSync(realpathSync(join(source, path)), join(unfinished, path), { recursive: true });
    renameSync(unfinished, releasedDir);
  } finally {
    for (const dir of [source, unfinished]) rmSync(dir, { recursive: true, force: true });
  }
}
