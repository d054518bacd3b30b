/** One statement of apt.conf(5), with its full name. A name that ends in `::` adds to a list. No value means `#clear`. */
export interface AptSetting {
  name: string;
  value?: string;
}

const COMMENT = String.raw`\/\*[\s\S]*?(?:\*\/|$)|\/\/.*|#(?!clear\b|include\b).*`;
const WORD = String.raw`(?:"[^"\n]*"|(?!\/[/*])[^\s{};"#])+`;
const TOKEN = new RegExp(`(${COMMENT})|[{};]|#clear|#include|${WORD}`, "g");

/** Flattens scopes and drops comments. `include` gives the statements of a file that `#include` names. */
export function parseAptConf(text: string, include: (path: string) => AptSetting[]): AptSetting[] {
  const settings: AptSetting[] = [];
  const scopes: string[] = [];
  let words: string[] = [];
  for (const [token, comment] of text.matchAll(TOKEN)) {
    if (comment) continue;
    if (!"{};".includes(token)) {
      words.push(token.replaceAll('"', ""));
      continue;
    }
    const [first, ...rest] = words;
    words = [];
    if (first === "#include") settings.push(...include(rest[0] ?? ""));
    else if (first === "#clear") settings.push(...rest.map((name) => ({ name })));
    else if (rest.length > 0) settings.push({ name: [...scopes, first].join("::"), value: rest.join(" ") });
    else if (first !== undefined && token !== "{") settings.push({ name: `${scopes.join("::")}::`, value: first });
    if (token === "{") scopes.push(first ?? "");
    if (token === "}") scopes.pop();
  }
  return settings;
}

export function formatAptConf(settings: AptSetting[]): string {
  const line = ({ name, value }: AptSetting) =>
    value === undefined ? `#clear ${name};\n` : `${/^[\w:./+-]+$/.test(name) ? name : `"${name}"`} "${value}";\n`;
  return settings.map(line).join("");
}

/** The values that hold after all the statements, by lower-case name. */
export function finalValues(settings: AptSetting[]): Map<string, string> {
  const values = new Map<string, string>();
  for (const { name, value } of settings) {
    const key = name.toLowerCase();
    if (value !== undefined) values.set(key, value);
    else for (const known of values.keys()) if (`${known}::`.startsWith(`${key}::`)) values.delete(known);
  }
  return values;
}
