import { unescape as percentDecode } from "node:querystring";
import type { BrokeredSecret } from "../policy.js";

export type Header = [name: string, value: string];

// Many servers take an underscore in a header's name for a dash.
const METHOD_OVERRIDE = /^x[-_](http[-_]method([-_]override)?|method[-_]override)$/i;
const PATH_OVERRIDE = /^x[-_]((original|rewrite|forwarded)[-_]ur[il]|forwarded[-_]prefix)$/i;
/** As any server might see one: after a backslash, or before a path parameter, a blank or a NUL. */
const DOT_SEGMENT = /[/\\]\.+[\s\0]*([/\\;?#]|$)/;
const MAX_DECODINGS = 4;

/** Every method that a server might take the request for. */
export function methodsOf(method: string, target: string, headers: Header[]): string[] {
  const query = new URLSearchParams(/\?(.*)/.exec(target)?.[1]?.replaceAll(";", "&"));
  const inQuery = [...query].filter(([name]) => /^[_.]method$/i.test(name) || /^\$httpMethod$/.test(name));
  const overrides = [...inQuery, ...[...headers, ...query].filter(([name]) => METHOD_OVERRIDE.test(name))];
  return [method, ...overrides.map(([, value]) => value.trim().toUpperCase())];
}

/** Why the secret may not go in this request, as in "the secret NAME ...". Nothing, if it may. */
export function outOfScope(
  { methods, paths }: Pick<BrokeredSecret, "methods" | "paths">,
  request: { method: string; target: string; headers: Header[] },
): string | undefined {
  const { method, target, headers } = request;
  const other = methodsOf(method, target, headers).find((used) => !methods.includes(used));
  if (methods.length > 0 && other !== undefined) {
    return `is only for ${methods.join(", ")} requests, and this one is ${other.slice(0, 20)}`;
  }
  if (paths.length === 0) return undefined;
  const path = target.replace(/\?.*/, "");
  const only = `is only for paths under ${paths.join(", ")}`;
  if (headers.some(([name]) => PATH_OVERRIDE.test(name))) return `${only}, and a header here names another path`;
  if (!paths.some((prefix) => isUnder(path, prefix))) return `${only}, and this one is not`;
  return mayClimb(path) ? `${only}, and this one has a dot segment or a broken escape` : undefined;
}

function isUnder(path: string, prefix: string): boolean {
  return path === prefix || path.startsWith(prefix.endsWith("/") ? prefix : `${prefix}/`);
}

/** An encoded slash alone is no trick: npm and GitLab have them in names. */
function mayClimb(path: string): boolean {
  // Lenient decoders read overlong UTF-8 and %u002e as dots.
  if (/%u/i.test(path) || /[^!-~]/.test(path)) return true;
  let text = path;
  for (let round = 0; round < MAX_DECODINGS; round++) {
    const decoded = percentDecode(text).normalize("NFKC");
    if (DOT_SEGMENT.test(decoded) || decoded.includes("\ufffd")) return true;
    if (decoded === text) return false;
    text = decoded;
  }
  return true;
}
