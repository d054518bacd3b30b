import { z } from "zod";
import { refusal } from "../contract/errors.js";
import type { Site } from "./site.js";
import { versionPattern } from "./versions.js";

export const Version = z.string().regex(versionPattern);

/** A file of Coppice's own, in JSON. In a workspace anyone can have written it, so its form is checked. */
export async function readRecord<Value>(
  site: Site,
  path: string,
  schema: z.ZodType<Value>,
): Promise<Value | undefined> {
  const bytes = await site.call("read", { path });
  return bytes && parseRecord(Buffer.from(bytes).toString(), path, schema);
}

export function parseRecord<Value>(text: string, path: string, schema: z.ZodType<Value>): Value {
  try {
    return schema.parse(JSON.parse(text));
  } catch (cause) {
    const remedy = "Delete that file, and try again. Your files are not in it.";
    throw refusal("git_failed", { detail: `Coppice's record ${path} is damaged.`, remedy }, { cause });
  }
}

export const saveRecord = (site: Site, path: string, value: unknown) =>
  site.call("save", { path, data: JSON.stringify(value) });
