// Root must not run files that a user can change, so the service runs from copies. They also keep an npm upgrade from
// changing files under a server that runs.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";
import { nativeModules } from "../../contract/local-home.js";
import { Failure } from "../failure.js";
import { isSystemPath } from "./trust.js";

const root = "/opt/coppice";
const staging = join(root, "staging");
const parts = ["program", "node"];

/** The start of a command line that runs Coppice. */
export type Program = [node: string, script: string];

const scriptIn = (dir: string) => join(dir, "program/dist/coppice.js");
const remove = (path: string) => rmSync(path, { recursive: true, force: true });

/** Makes the copies beside those in use. `adopt` puts them in their place, and `discard` removes what is left. */
export function stageCopies(programPath: string) {
  if (!isSystemPath(root)) {
    throw new Failure(
      "unsafe_path",
      `The service would run from ${root}, which a user other than root can change, or not every user can read.`,
      `Give ${root} and ${dirname(root)} the owner root and the mode 755.`,
    );
  }
  const discard = () => remove(staging);
  try {
    discard();
    copyProgram(programPath, join(staging, "program"));
    const copiesNode = ![process.execPath, ...librariesOf(process.execPath)].every(isSystemPath);
    if (copiesNode) copyNode(join(staging, "node"));
    const programIn = (dir: string): Program => [
      copiesNode ? join(dir, "node/bin/node") : process.execPath,
      scriptIn(dir),
    ];
    const changed = parts.filter(
      (part) => existsSync(join(staging, part)) && digest(join(staging, part)) !== digest(join(root, part)),
    );
    const adopt = () => changed.forEach(replace);
    return { staged: programIn(staging), installed: programIn(root), differs: changed.length > 0, adopt, discard };
  } catch (error) {
    discard();
    throw error;
  }
}

export function removeCopies(): void {
  for (const part of parts) for (const name of [part, `${part}.old`]) remove(join(root, name));
  remove(staging);
  if (existsSync(root) && readdirSync(root).length === 0) remove(root);
}

/** The copy before stays until the next change: the supervisor runs from it, and workspaces have its Node mounted. */
function replace(part: string): void {
  const place = join(root, part);
  remove(`${place}.old`);
  if (existsSync(place)) renameSync(place, `${place}.old`);
  renameSync(join(staging, part), place);
}

/** Unlike Node's, this copy keeps no owner, write permission or symlink of the original's. */
function copy(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  execFileSync("cp", ["-RLT", "--", from, to], { stdio: "pipe" });
  execFileSync("chmod", ["-R", "u+w,go-w,a+rX", to], { stdio: "pipe" });
}

function copyProgram(programPath: string, to: string): void {
  const dist = dirname(programPath);
  for (const name of readdirSync(dist)) if (name !== "bytecode") copy(join(dist, name), join(to, "dist", name));
  const copyPackage = (name: string, neededBy: string) => {
    const places = createRequire(neededBy).resolve.paths(name) ?? [];
    const found = places.map((dir) => join(dir, name, "package.json")).find(existsSync);
    // Most are for other platforms. A trial of the copy finds what is really missing.
    if (!found || existsSync(join(to, "node_modules", name))) return;
    copy(dirname(found), join(to, "node_modules", name));
    const { dependencies, optionalDependencies } = JSON.parse(readFileSync(found, "utf8"));
    for (const next of Object.keys({ ...dependencies, ...optionalDependencies }))
      copyPackage(next, realpathSync(found));
  };
  for (const name of nativeModules) copyPackage(name, programPath);
}

/** With npm and the headers, since workspaces get the server's Node. */
function copyNode(to: string): void {
  const prefix = dirname(dirname(process.execPath));
  const own = librariesOf(process.execPath).filter((file) => file.startsWith(`${prefix}/`) && !isSystemPath(file));
  const extras = ["lib/node_modules/npm", "lib/node_modules/corepack", "include/node"].map((dir) => join(prefix, dir));
  copy(process.execPath, join(to, "bin/node"));
  for (const path of [...own, ...extras.filter(existsSync)]) copy(path, join(to, relative(prefix, path)));
  const stray = librariesOf(join(to, "bin/node")).find((file) => !isSystemPath(file));
  if (!stray) return;
  throw new Failure(
    "unsafe_path",
    `This Node loads ${stray}, which a user other than root can change.`,
    "Run this with another Node, such as the system's or one from nodejs.org.",
  );
}

function librariesOf(node: string): string[] {
  const script = "JSON.stringify(process.report.getReport().sharedObjects)";
  const files: string[] = JSON.parse(execFileSync(node, ["-p", script], { env: {}, encoding: "utf8", stdio: "pipe" }));
  return files.filter((file) => file.startsWith("/")).map((file) => join(file));
}

function digest(dir: string): string {
  const hash = createHash("sha256");
  const paths = existsSync(dir) ? readdirSync(dir, { recursive: true, encoding: "utf8" }) : [];
  for (const path of paths.filter((path) => !path.startsWith("dist/bytecode")).sort()) {
    if (statSync(join(dir, path)).isFile()) hash.update(`${path}\0`).update(readFileSync(join(dir, path)));
  }
  return hash.digest("hex");
}
