import { createReadStream } from "node:fs";
import { Failure } from "./failure.js";

/** Gives `send` the bytes of a file, or of standard input for `-`. A file that cannot be read is the failure. */
export function sendingFile<Result>(
  file: string,
  onTotal: (bytes: number) => void,
  send: (chunks: AsyncIterable<Uint8Array>) => Promise<Result>,
): Promise<Result> {
  const source = file === "-" ? process.stdin : createReadStream(file);
  let unreadable: unknown;
  source.on("error", (error: Error) => (unreadable ??= fileFailure(error, "read", file)));
  return send(counted(source, onTotal))
    .catch((error) => Promise.reject(unreadable ?? error))
    .finally(() => source.destroy());
}

export async function* counted(chunks: AsyncIterable<Uint8Array>, onTotal: (bytes: number) => void) {
  let total = 0;
  for await (const chunk of chunks) {
    total += chunk.length;
    onTotal(total);
    yield chunk;
  }
}

export function fileFailure(error: NodeJS.ErrnoException, verb: string, file: string): Error {
  if (!error.syscall) return error;
  const detail = `Cannot ${verb} ${file} (${error.message.split(",")[0]}).`;
  return new Failure("file_failed", detail, "Check the path, its permissions and the room on its disk.");
}
