import { createHash, randomBytes } from "node:crypto";

const alphabet = "0123456789abcdefghjkmnpqrstvwxyz";

/** Five bits a character, in lower case, so that it can be a label in a host name. */
export function randomText(length: number): string {
  return Array.from(randomBytes(length), (byte) => alphabet[byte % 32]).join("");
}

let last = 0n;

/** Ids sort in the order in which they were made. */
export function newId(prefix: string): string {
  const now = BigInt(Date.now()) << 10n;
  last = now > last ? now : last + 1n;
  return `${prefix}_${last.toString(36).padStart(11, "0")}${randomText(9)}`;
}

/** When `newId` made it, in milliseconds. */
export const timeOfId = (id: string) => Number.parseInt(id.slice(id.indexOf("_") + 1).slice(0, 11), 36) / 1024;

/** Short, because one page of mount options has to name every layer of a workspace. */
export const newLayerId = () => randomText(14);
export const isLayerId = (name: string) => new RegExp(`^[${alphabet}]{14}$|^oci[0-9a-f]{40}$`).test(name);
/** The same for the same content, in every account and on every server. */
export const imageLayerId = (diffIds: string[]) =>
  `oci${createHash("sha256").update(diffIds.join(" ")).digest("hex").slice(0, 40)}`;

/** Of the jobs that Coppice runs for its own ends, which a new server sweeps away. */
export const errandPrefix = "errand";
