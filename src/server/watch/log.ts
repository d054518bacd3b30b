import { copyFileSync, fstatSync, ftruncateSync, statSync } from "node:fs";
import { destination, type Logger, pino } from "pino";
import { localHome } from "../../contract/local-home.js";

const flushMs = 100;
const fileBytes = 8 * 2 ** 20;
const token = /cp[a-z]_[\w.-]{20,}/g;

/**
 * JSON lines on stderr. Warnings and errors are written at once, and the rest in batches, which spares each request a
 * system call. No line is given a token, but an error's message can quote anything, so they are also struck out.
 */
export function openLog(level: string, fd = 2, ownFile = localHome(process.env).log): Logger {
  const stderr = destination({ fd, sync: true }).on("error", () => {});
  let pending = "";
  const flush = () => {
    if (!pending) return;
    rotateIfFull(fd, ownFile);
    stderr.write(pending.replace(token, "[token]"));
    pending = "";
  };
  const write = (line: string) => {
    if (!pending) setTimeout(flush, flushMs).unref();
    pending += line;
    if (!line.startsWith('{"level":"info"') && !line.startsWith('{"level":"debug"')) flush();
  };
  process.on("exit", flush);
  return pino({ base: undefined, level, formatters: { level: (label) => ({ level: label }) } }, { write });
}

/**
 * Only the home's own file: any other belongs to whoever pointed stderr at it. It is copied and emptied, since a rename
 * would take the descriptor along, and Node writes its own last words there.
 */
function rotateIfFull(fd: number, ownFile: string): void {
  try {
    const open = fstatSync(fd);
    const own = open.size >= fileBytes && statSync(ownFile, { throwIfNoEntry: false });
    if (!own || own.ino !== open.ino || own.dev !== open.dev) return;
    try {
      copyFileSync(ownFile, `${ownFile}.1`);
    } finally {
      ftruncateSync(fd);
    }
  } catch {
    // With no room for the copy, the old lines make way for those that tell of the full disk.
  }
}
