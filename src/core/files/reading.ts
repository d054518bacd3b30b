import { isUtf8 } from "node:buffer";
import { bytesStart } from "../../contract/cut.js";
import type { FileContent, ReadRequest, TextPage } from "../../contract/file-messages.js";
import { fileLimits } from "../../contract/files.js";
import { imageType, requireText, sampleBytes } from "./content-type.js";
import { fieldBytes, fieldsOf, type Scripts } from "./scripts.js";

const startScript = `
need_file "$path"
printf '%s\\0%s\\0' "$path" "$(stat -L -c %s "$path")"
head -c "$BYTES" "$path"
`;

/** A regular file's first bytes. */
export async function startOf(scripts: Scripts, bytes: number) {
  const { fields, rest } = fieldsOf((await scripts.output(startScript, { BYTES: bytes }, fieldBytes + bytes)).data, 2);
  return { path: fields[0] as string, size: Number(fields[1]) || 0, start: rest };
}

/** None of these programs holds a whole line in memory. A last line counts even if no newline ends it. */
const pageScript = `
need_file "$path"
printf '%s\\0' "$(($(wc -l <"$path") + $(tail -c 1 "$path" | tr -d '\\n' | wc -c)))"
tail -n "+$OFFSET" "$path" | head -n "$LIMIT" | {
  [ "$SKIP" -eq 0 ] || [ "$(head -c "$SKIP" | wc -l)" -eq 0 ] || exit 0
  head -c "$BYTES"
}
`;

export async function read(scripts: Scripts, request: ReadRequest): Promise<FileContent> {
  const { path, size, start } = await startOf(scripts, sampleBytes);
  const media_type = imageType(start);
  if (media_type) {
    const max_bytes = fileLimits.imageBytes;
    const image = size > max_bytes ? undefined : (await startOf(scripts, max_bytes)).start;
    if (image) return { type: "image", path, size, media_type, data_b64: image.toString("base64") };
    const remedy = "Scale it down with a command, or download it (`coppice cp NAME:PATH .`).";
    throw scripts.refuse("file_too_large", "too large to give as an image", { size, max_bytes, remedy });
  }
  requireText(scripts, start, size);

  const { offset, limit, skip_bytes, max_bytes } = request;
  const variables = { OFFSET: offset, LIMIT: Math.min(limit, fileLimits.pageLines), SKIP: skip_bytes };
  const { data } = await scripts.output(pageScript, { ...variables, BYTES: max_bytes + 1 }, fieldBytes + max_bytes);
  const { fields, rest } = fieldsOf(data, 1);
  const total_lines = Number(fields[0]) || 0;
  if (skip_bytes > 0 && rest.length === 0) {
    throw scripts.refuse("invalid_request", `skip_bytes is past the end of line ${offset}`);
  }
  return { type: "text", path, size, first_line: offset, total_lines, ...pageOf(rest, request, total_lines) };
}

/** The whole lines that fit, or else the start of the first. */
function pageOf(data: Buffer, request: ReadRequest, total: number): Pick<TextPage, "lines" | "lossy" | "next"> {
  const { offset, skip_bytes, max_bytes } = request;
  const wholeLines = data.length > max_bytes ? data.lastIndexOf("\n", max_bytes - 1) + 1 : data.length;
  const isCut = wholeLines === 0 && data.length > 0;
  const kept = data.subarray(0, isCut ? boundaryBefore(data, max_bytes) : wholeLines);
  const lines = new TextDecoder("utf-8", { ignoreBOM: offset > 1 || skip_bytes > 0 }).decode(kept).split(/\r?\n/);
  if (kept.length === 0 || kept.at(-1) === 0x0a) lines.pop();
  const next = isCut
    ? { offset, skip_bytes: skip_bytes + kept.length }
    : { offset: offset + lines.length, skip_bytes: 0 };
  return { lines, lossy: !isUtf8(kept), next: next.offset <= total ? next : null };
}

/** Neither inside a character nor inside a CRLF. */
function boundaryBefore(data: Buffer, end: number): number {
  if (data[end - 1] === 0x0d) return end - 1;
  return bytesStart(data, end).length;
}
