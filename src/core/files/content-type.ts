import type { Scripts } from "./scripts.js";

/** As much of a file as git looks at, to tell whether it is text. */
export const sampleBytes = 8000;

const signatures = {
  "image/png": /^89504e470d0a1a0a/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^474946383[79]61/,
  "image/webp": /^52494646.{8}57454250/,
};

export function imageType(start: Buffer): string | undefined {
  return Object.entries(signatures).find(([, signature]) => signature.test(start.toString("hex", 0, 12)))?.[0];
}

/** Text in a legacy encoding passes: it is not UTF-8 either, but has no stray control characters. */
export function requireText(scripts: Scripts, start: Buffer, size: number): void {
  const sample = start.subarray(0, sampleBytes);
  if (/^(fffe|feff)/.test(sample.toString("hex", 0, 2))) {
    const remedy = "Convert it with a command: iconv -f UTF-16 -t UTF-8 FILE";
    throw scripts.refuse("file_not_text", "UTF-16, where UTF-8 is needed", { size, remedy });
  }
  const isControl = (byte: number) => byte < 7 || (byte > 13 && byte < 26);
  const isUtf8 = !new TextDecoder().decode(sample, { stream: true }).includes("\uFFFD");
  if (sample.includes(0) || (!isUtf8 && sample.some(isControl))) {
    throw scripts.refuse("file_not_text", "a binary file", { size });
  }
}
