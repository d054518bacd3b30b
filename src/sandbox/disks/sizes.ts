import { runProgram } from "../run-program.js";

/** The bytes on disk of each directory, and 0 for one that is not there. A file that several have counts in the first. */
export async function sizesOf(dirs: string[], cwd: string): Promise<number[]> {
  if (dirs.length === 0) return [];
  const printed = await runProgram("du", ["--summarize", "--block-size=1", "--files0-from=-"], {
    cwd,
    input: Buffer.from(dirs.join("\0")),
    // Guests and collections go on meanwhile.
    harmless: /: (No such file or directory|Not a directory|Too many levels of symbolic links)$/,
  });
  const sizes = new Map([...printed.matchAll(/^(\d+)\t(.*)$/gm)].map(([, size, dir]) => [dir, Number(size)]));
  return dirs.map((dir) => sizes.get(dir) ?? 0);
}
