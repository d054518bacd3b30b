import { fstatSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Output } from "./output.js";

const silenceMs = 2000;
let isMissed = false;

/** Whether input came after a command was told that there is none, so that its result is not the one that was meant. */
export const wasInputMissed = () => isMissed;

/**
 * What to pass on as a command's input: a pipe or a file, and with `wanted` anything.
 *
 * A program that starts this one gives it a socket, and often neither writes to that nor closes it. So a socket that
 * is silent at first counts as empty, or `cat` would wait for ever.
 */
export function standardInput(wanted: boolean | undefined, output: Output): AsyncIterable<Uint8Array> | undefined {
  if (wanted !== undefined) return wanted ? process.stdin : undefined;
  const stat = fstatSync(0);
  if (stat.isSocket()) return unlessSilent(process.stdin, output);
  return stat.isFIFO() || stat.isFile() ? process.stdin : undefined;
}

async function* unlessSilent(input: NodeJS.ReadStream, output: Output): AsyncGenerator<Uint8Array> {
  const chunks = input[Symbol.asyncIterator]();
  const first = chunks.next();
  const came = await Promise.race([first, sleep(silenceMs, undefined, { ref: false })]);
  if (came?.done === false) {
    yield came.value;
    yield* { [Symbol.asyncIterator]: () => chunks };
  } else if (!came) {
    const late = "input came after the command was told that there is none. Use --stdin to wait for it.";
    const tell = ({ done }: IteratorResult<unknown>) => {
      isMissed = !done;
      if (isMissed) output.error(late);
    };
    first.then(tell).catch(() => {});
  }
}
