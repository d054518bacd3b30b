import { execFileSync } from "node:child_process";
import { chmodSync, constants, copyFileSync, mkdirSync, realpathSync, renameSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { Mode } from "../layout.js";

/** The Node that runs, even if an upgrade has replaced its file. */
const ownNode = "/proc/self/exe";

export const scriptIn = (dir: string) => join(dir, "file-server.cjs");

/**
 * A helper starts as the guest's root. Under a server run by root that is nobody on the host, who may be unable to read
 * an installation in someone's home. So what it must read is copied to `dir`, where anyone can.
 * @returns the file of Node, which is run through a descriptor, so that the directories above it do not matter.
 */
export function copyForHelpers(dir: string, script: URL, mode: Mode): string {
  mkdirSync(dir, { recursive: true, mode: 0o755 });
  const koffi = Object.keys(createRequire(process.execPath).cache).find((file) => file.endsWith("/koffi.node"));
  if (!koffi) throw new Error("koffi's native module is not loaded");
  copy(koffi, join(dir, "koffi.node"));
  copy(script, scriptIn(dir));
  if (mode === "user") return ownNode;

  const node = othersMay(ownNode, constants.S_IXOTH) ? ownNode : copy(ownNode, join(dir, "node"));
  // Some builds, conda's for one, keep their libraries beside them. This variable has the dynamic linker list them.
  const listed = execFileSync(ownNode, ["--version"], { env: { LD_TRACE_LOADED_OBJECTS: "1" }, encoding: "utf8" });
  for (const [, name = "", file = ""] of listed.matchAll(/^\s*([^\s/]+) => (\/.*) \(0x\w+\)$/gm))
    if (!isPublic(realpathSync(file))) copy(file, join(dir, name));
  return node;
}

function copy(from: string | URL, to: string): string {
  // An earlier server's helper may have the old file mapped.
  copyFileSync(from, `${to}.new`);
  chmodSync(`${to}.new`, 0o755);
  renameSync(`${to}.new`, to);
  return to;
}

const othersMay = (path: string, permission: number) => (statSync(path).mode & permission) !== 0;

function isPublic(path: string, permission = constants.S_IROTH): boolean {
  return othersMay(path, permission) && (path === "/" || isPublic(dirname(path), constants.S_IXOTH));
}
