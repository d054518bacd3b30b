import type { Scripts } from "./scripts.js";
import { stagePrefix } from "./staging.js";

const sources = {
  file: 'need_file "$path"; exec cat "$path"',
  // tar exits with 1 when something changed as it was read. That spoils only a file that shrank, which it pads.
  directory: `
need tar
need_directory "$path"
exec 3>&1
said=$(tar -cf - --hard-dereference --exclude='${stagePrefix}*' -C "$path" . 2>&1 >&3) && exit 0
[ $? -eq 1 ] && case $said in *'File shrank'*) false ;; esac || { printf '%s\\n' "$said" >&2; exit 1; }
`,
};

/**
 * A file's bytes, or a directory as a tar archive. It rejects for a fault before the first byte, and after that the
 * stream fails. `close` is called when the stream ends in any way.
 */
export async function download(
  scripts: Scripts,
  kind: keyof typeof sources,
  close: () => Promise<void>,
): Promise<ReadableStream<Uint8Array>> {
  const errand = await scripts.start(sources[kind]);
  errand.stdin.end();
  const chunks = errand.stdout[Symbol.asyncIterator]();
  const next = async (): Promise<Buffer | undefined> => {
    try {
      const { done, value } = await chunks.next();
      if (!done) return value;
      await scripts.check(errand);
    } catch (error) {
      await close();
      throw error;
    }
    await close();
  };
  const pass = (stream: ReadableStreamDefaultController, chunk?: Buffer) =>
    chunk ? stream.enqueue(chunk) : stream.close();
  const first = await next();
  return new ReadableStream({
    start: (stream) => pass(stream, first),
    pull: async (stream) => pass(stream, await next()),
    cancel: close,
  });
}
