import { createHash } from "node:crypto";
import type { Edited, EditRequest } from "../../contract/file-messages.js";
import { fileLimits } from "../../contract/files.js";
import { requireText } from "./content-type.js";
import { startOf } from "./reading.js";
import { Occurrences } from "./replace.js";
import type { Scripts } from "./scripts.js";
import { commit, stage } from "./staging.js";

export async function edit(scripts: Scripts, { old_text, new_text, replace_all }: EditRequest): Promise<Edited> {
  const max_bytes = fileLimits.editBytes;
  const { size, start: before } = await startOf(scripts, max_bytes + 1);
  requireText(scripts, before, size);
  if (before.length > max_bytes) throw scripts.refuse("file_too_large", "too large to edit", { size, max_bytes });

  const found = new Occurrences(before, old_text);
  const { count, replaceable: replacements } = found;
  const lines = found.lines();
  if (count === 0) throw scripts.refuse("edit_text_missing", `old_text is not in the file${hint(before, old_text)}`);
  if (count > 1 && !replace_all) {
    throw scripts.refuse("edit_text_ambiguous", `old_text occurs ${count} times`, { count, lines });
  }
  if (replacements > fileLimits.replacements) {
    const facts = { count, max_replacements: fileLimits.replacements };
    throw scripts.refuse("file_too_large", "too many places for one edit", facts);
  }
  if (before.length + replacements * (Buffer.byteLength(new_text) - Buffer.byteLength(old_text)) > max_bytes) {
    throw scripts.refuse("file_too_large", "the edit would make it too large", { max_bytes });
  }

  const staged = await stage(scripts, "file", [found.replacedBy(new_text)]);
  const { path } = await commit(scripts, staged, { sha256: createHash("sha256").update(before).digest("hex") });
  return { path, replacements, lines };
}

function hint(file: Buffer, text: string): string {
  const squeeze = (each: string) => each.replace(/[ \t\r]+/g, "");
  const [line] = squeeze(text).trim()
    ? new Occurrences(Buffer.from(squeeze(file.toString())), squeeze(text)).lines()
    : [];
  return line ? `, but differs only in white space from the text at line ${line}` : "";
}
