import type { Reader } from "./reader.js";

export function planSettings(_read: Reader) {
  return {};
}
