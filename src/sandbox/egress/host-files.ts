import { readdirSync, readFileSync } from "node:fs";

const OUT_OF_REACH = new Set(["ENOENT", "ENOTDIR", "EISDIR", "EACCES", "ELOOP"]);

function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (OUT_OF_REACH.has((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

/** A configuration file's text, or nothing when the server's user has no such file to read. */
export function readText(path: string): string | undefined {
  return ifReadable(() => new TextDecoder().decode(readFileSync(path)));
}

export function listNames(directory: string): string[] {
  return ifReadable(() => readdirSync(directory).sort()) ?? [];
}
