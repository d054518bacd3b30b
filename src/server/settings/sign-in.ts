import type { Reader } from "./reader.js";

export function signInSettings(_read: Reader) {
  return {};
}
