// A schema keeps an account of each value that is wrong, so a small body of many values could fill the server's memory.
import { refusal } from "./errors.js";
import { limits } from "./limits.js";

export function requireFewValues(input: object): void {
  const values: unknown[] = [input];
  for (const value of values) {
    const inner = typeof value === "object" && value !== null ? Object.values(value) : [];
    if (values.length + inner.length > limits.jsonValues) {
      const detail = `The request holds over ${limits.jsonValues} values.`;
      throw refusal("body_too_large", { detail, max_values: limits.jsonValues });
    }
    values.push(...inner);
  }
}

/** For a text so long that parsing it is the danger. An empty array or object counts twice. */
export function spellsFewValues(json: string): boolean {
  let [values, inString] = [1, false];
  for (let at = 0; at < json.length && values <= limits.jsonValues; at++) {
    const character = json[at];
    if (character === '"') inString = !inString;
    else if (character === "\\") at++;
    else if (!inString && (character === "," || character === "[" || character === "{")) values++;
  }
  return values <= limits.jsonValues;
}
