import type { FileInfo, Listing, ListRequest } from "../../contract/file-messages.js";
import { fileLimits } from "../../contract/files.js";
import { fieldBytes, fieldsOf, type Scripts } from "./scripts.js";

const types: Record<string, FileInfo["type"]> = { f: "file", d: "directory", l: "symlink" };
const facts = "%y %s %m %T@";

function infoOf(path: string, printed = ""): FileInfo {
  const [type = "", size, mode = "", seconds] = printed.split(" ");
  return {
    path,
    type: types[type] ?? "other",
    size: Number(size) || 0,
    mode: mode.padStart(3, "0"),
    modified_at_ms: Math.floor(Number(seconds) * 1000) || 0,
  };
}

/** It follows symlinks. */
export async function stat(scripts: Scripts): Promise<FileInfo> {
  const script = `need findutils; need_present "$path"; find -H "$path" -maxdepth 0 -printf '%p\\0${facts}\\0'`;
  const [path = "", printed] = fieldsOf((await scripts.output(script, {}, fieldBytes)).data, 2).fields;
  return infoOf(path, printed);
}

const listScript = `
need_directory "$path"
need coreutils findutils
entries() { find -H "$path" -mindepth 1 -maxdepth 1 -printf "$1"; }
marks=$(entries .)
printf '%s\\0%s\\0' "$path" "\${#marks}"
entries '%f/${facts}/%l\\0' | sort -z -t/ -k1,1 | tail -z -n "+$OFFSET" | head -z -n "$LIMIT"
`;

export async function list(scripts: Scripts, { offset, limit }: ListRequest): Promise<Listing> {
  const variables = { OFFSET: offset, LIMIT: Math.min(limit, fileLimits.pageLines) };
  const { fields, rest } = fieldsOf((await scripts.output(listScript, variables, fileLimits.pageBytes)).data, 2);
  const records = rest.toString().split("\0").slice(0, -1).slice(0, variables.LIMIT);
  const entries = records.map((record) => {
    const [name = "", printed, ...target] = record.split("/");
    const info = infoOf(name, printed);
    return info.type === "symlink" ? { ...info, target: target.join("/") } : info;
  });
  return { path: fields[0] as string, entries, total: Number(fields[1]) || 0 };
}
