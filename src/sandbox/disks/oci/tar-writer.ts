import { bytes } from "../entries.js";
import { block, checksumOf, fields, padded, type TarEntry, typeFlags } from "./tar.js";

export const padding = (size: number) => Buffer.alloc(padded(size) - size);
export const endOfArchive = () => Buffer.alloc(2 * block);

/** All that comes before the entry's extents. */
export function headerOf(entry: TarEntry): Buffer {
  const { path, mode, uid, gid, target, size, extents, comment } = entry;
  const stored = extents.reduce((sum, [, length]) => sum + length, 0);
  const isSparse = stored < size;
  // An empty last extent tells GNU tar of a hole at the end.
  const map = bytes(isSparse ? `${[extents.length + 1, ...extents.flat(), size, 0].join("\n")}\n` : "");
  const length = padded(map.length) + stored;
  const sparse = { "GNU.sparse.major": 1, "GNU.sparse.minor": 0, "GNU.sparse.name": path, "GNU.sparse.realsize": size };
  const records = recordsOf({
    ...(isSparse ? sparse : { path }),
    ...(target && { linkpath: target }),
    ...(comment && { comment }),
    size: length,
    mtime: decimal(entry.mtimeNs),
  });
  const mtime = Number(entry.mtimeNs / 1_000_000_000n);
  const name = isSparse ? `GNUSparseFile.0/${path}` : path;
  return Buffer.concat([
    ustar({ path: "PaxHeader", type: "x", size: records.length }),
    records,
    padding(records.length),
    ustar({ path: name, type: typeFlags[entry.type], mode, uid, gid, size: length, mtime, linkpath: target }),
    map,
    padding(map.length),
  ]);
}

function decimal(ns: bigint): string {
  const digits = String(ns < 0n ? -ns : ns).padStart(10, "0");
  return `${ns < 0n ? "-" : ""}${digits.slice(0, -9)}.${digits.slice(-9)}`;
}

function recordsOf(values: Record<string, string | number>): Buffer {
  const records = Object.entries(values).map(([key, value]) => {
    const rest = ` ${key}=${value}\n`;
    // The length counts its own digits.
    return `${rest.length + String(rest.length + String(rest.length).length).length}${rest}`;
  });
  return bytes(records.join(""));
}

/** What does not fit is cut or left out. The pax records have it whole. */
function ustar(values: Partial<Record<keyof typeof fields, string | number>>): Buffer {
  const header = Buffer.alloc(block);
  const put = (field: keyof typeof fields, value: string | number) => {
    const [start, length] = fields[field];
    const octal = (number: number) => (number >= 0 && number < 8 ** (length - 1) ? number : 0).toString(8);
    header.write(typeof value === "string" ? value : octal(value).padStart(length - 1, "0"), start, length, "latin1");
  };
  const all = { mode: 0, uid: 0, gid: 0, mtime: 0, magic: "ustar\x0000", ...values };
  for (const [field, value] of Object.entries(all)) put(field as keyof typeof fields, value);
  put("checksum", checksumOf(header));
  return header;
}
