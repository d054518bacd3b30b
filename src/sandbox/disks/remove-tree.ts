import { rm } from "node:fs/promises";
import { errorCode } from "../linux/libc.js";
import { runProgram } from "../run-program.js";

/** Deletes a tree that nothing writes to. A guest can nest deeper than a path can be long; rm(1) copes with that. */
export async function removeTree(dir: string): Promise<void> {
  try {
    await rm(dir, { recursive: true, force: true });
  } catch (error) {
    if (errorCode(error) !== "ENAMETOOLONG") throw error;
    await runProgram("rm", ["-rf", "--", dir]);
  }
}
