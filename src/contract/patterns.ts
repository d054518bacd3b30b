/** Whether the text can name several workspaces. No name holds these characters. */
export const isPattern = (text: string) => /[*?,]/.test(text);

/** `*` is any text and `?` one character. It takes at most the product of the two lengths, whatever the pattern. */
export function matches(pattern: string, name: string): boolean {
  let [at, star, resume] = [0, -1, 0];
  for (let index = 0; index < name.length; ) {
    if (pattern[at] === "*") [star, resume] = [at++, index];
    else if (pattern[at] === "?" || pattern[at] === name[index]) [at, index] = [at + 1, index + 1];
    else if (star >= 0) [at, index] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(pattern.slice(at));
}
