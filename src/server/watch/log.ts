import { destination, type Logger, pino } from "pino";

const flushMs = 100;
const token = /cp[a-z]_[\w.-]{20,}/g;

/**
 * JSON lines on stderr. Warnings and errors are written at once, and the rest in batches, which spares each request a
 * system call. No line is given a token, but an error's message can quote anything, so they are also struck out.
 */
export function openLog(level: string, fd = 2): Logger {
  const stderr = destination({ fd, sync: true }).on("error", () => {});
  let pending = "";
  const flush = () => {
    if (pending) stderr.write(pending.replace(token, "[token]"));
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
